case $NODE_OPTIONS in
*"$here"*) ;;
*)
    export NODE_OPTIONS="--require $here/node/preload.cjs $NODE_OPTIONS"
    if NODE_OPTIONS=--test-reporter=spec "$real" --version >/dev/null 2>&1; then
        NODE_OPTIONS="--test-reporter=$here/node/for_node_test.cjs --test-reporter-destination=stderr $NODE_OPTIONS"
    fi
    ;;
esac
# Once there are two reporters, node wants a destination for each.
case " $* " in
*" --test-reporter-destination"*) ;;
*" --test-reporter"*) exec "$real" --test-reporter-destination=stdout "$@" ;;
esac
exec "$real" "$@"
