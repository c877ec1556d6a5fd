#!/bin/sh
# Runs a project's test command, $1, so that each runner that Locum knows reports to it however it is started.
here=${0%/*}
shims=$(mktemp -d)

# A command may set PYTHONPATH or NODE_OPTIONS for itself. A .pth file outlasts that, and so does a shim on the PATH.
shim() {
    real=$(command -v "$1") || return 0
    printf '#!/bin/sh\nreal="%s" here="%s"\n. "$here/shims/%s.sh"\n' "$real" "$here" "$2" >"$shims/$1"
}

export PYTHONPATH="$here/python${PYTHONPATH:+:$PYTHONPATH}"
find /locum/checkout /locum/home "$POETRY_CACHE_DIR/virtualenvs" -maxdepth 8 \( -name .git -o -name node_modules \) \
    -prune -o -type d -name site-packages -prune -exec cp -f "$here/python/locum.pth" {} \; 2>/dev/null
for name in python python3 pytest coverage django-admin; do shim $name python; done
shim node node
shim go go
chmod -R +x "$shims"

PATH="$shims:$PATH" sh -c "$1"
status=$?

# JUnit reports that the command left in the checkout.
find /locum/checkout \( -name .git -o -name node_modules -o -name site-packages \) -prune -o -type f -name '*.xml' \
    -newer /locum/out/names -exec grep -l '<testsuite' {} + 2>/dev/null | sort | {
    number=0
    while read -r report; do
        number=$((number + 1))
        cp "$report" "/locum/out/junit-$number.xml"
    done
}
exit $status
