"""Names in the environment that every command needs as it starts, so nothing is imported here."""

# By the prefix, Locum can guard these variables before it has read a mandate.
NOTIFY_PREFIX = "LOCUM_NOTIFY_"
