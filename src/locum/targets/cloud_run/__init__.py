"""Google Cloud Run, over its REST APIs as plain JSON, which keeps the fields that Locum does not know."""
