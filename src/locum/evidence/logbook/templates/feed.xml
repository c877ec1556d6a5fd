<?xml version="1.0" encoding="utf-8"?>
<!-- "{{ generator }}" -->
{% set name = "urn:locum:ledger:" ~ (book.identity.digest if book.identity else "empty") %}
<feed xmlns="http://www.w3.org/2005/Atom">
<id>{{ name }}</id>
<title>{{ project }} Logbook</title>
<updated>{{ (book.news[0].at if book.news else book.began).isoformat() }}</updated>
<author><name>Locum</name></author>
<link rel="self" href="feed.xml"/>
<link href="index.html"/>
{% for line in book.news %}
<entry>
<id>{{ name }}:{{ line.entry }}</id>
<title type="text">{{ line.text|one_line(120) }}</title>
<updated>{{ line.at.isoformat() }}</updated>
<link href="{{ line.case|page_of if line.case else 'index.html' }}"/>
<content type="text">{{ line.text|one_line(1000) }}</content>
</entry>
{% endfor %}
</feed>
