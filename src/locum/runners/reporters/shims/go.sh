[ "$1" = test ] || exec "$real" "$@"
shift

# Go's events name a package and a function. These lines tell the file.
find /locum/checkout \( -name .git -o -name node_modules -o -name vendor -o -name testdata \) -prune -o -type f \
    \( -name go.mod -o -name '*_test.go' \) -exec grep -HE '^(module |func (Test|Example|Fuzz))' {} + >/locum/out/go.txt

if [ -s /locum/out/names ]; then
    wanted=$(sed 's/^[^:]*:://; s,[/ ].*,,' /locum/out/names)
else
    wanted=$(sed 's,.*,/locum/checkout/&:func ,' /locum/out/files | grep -Ff - /locum/out/go.txt | sed 's/.*:func //; s/(.*//')
fi
[ -z "$wanted" ] || set -- -run "^($(echo "$wanted" | paste -sd '|'))\$" "$@"

# -count=1: a cached result would say nothing of whether a test repeats.
events=$(mktemp)
case " $* " in
*" -json "*)
    "$real" test -count=1 "$@" >"$events"
    status=$?
    tee -a /locum/out/go.jsonl <"$events"
    exit $status
    ;;
*) exec "$real" test -json -count=1 "$@" >>/locum/out/go.jsonl ;;
esac
