#!/bin/sh
# Runs a project's test command, $1, so that each runner that Locum knows reports to it however it is started.
here=${0%/*}
shims=$(mktemp -d)

# A command may set PYTHONPATH for itself. A .pth file outlasts that, and a shim does where none can be written.
export PYTHONPATH="$here/python${PYTHONPATH:+:$PYTHONPATH}"
find /locum/checkout /locum/home "$POETRY_CACHE_DIR/virtualenvs" -maxdepth 8 \( -name .git -o -name node_modules \) -prune \
    -o -type d -name site-packages -prune -exec cp -f "$here/python/locum.pth" {} \; 2>/dev/null

shim() {
    real=$(command -v "$1") || return 0
    printf '#!/bin/sh\nreal="%s" here="%s"\n. "$here/shims/%s.sh"\n' "$real" "$here" "$2" >"$shims/$1"
}
for name in python python3 pytest coverage django-admin; do shim $name python; done
chmod -R +x "$shims"

PATH="$shims:$PATH" sh -c "$1"
