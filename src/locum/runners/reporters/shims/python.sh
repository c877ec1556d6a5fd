case :$PYTHONPATH: in
*:"$here/python":*) ;;
*) export PYTHONPATH="$here/python${PYTHONPATH:+:$PYTHONPATH}" ;;
esac
exec "$real" "$@"
