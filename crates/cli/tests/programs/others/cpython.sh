#!/usr/bin/env bash
# CPython's own tests. Some crash on purpose.
/usr/bin/python3 -m test -v test_os test_signal test_subprocess test_threading test_mmap test_faulthandler >tests.log 2>&1
echo "status $?"
grep -aE '^(FAIL|ERROR): |^Ran [0-9]+ test|^(OK|FAILED)' tests.log | sed 's/ in [0-9.]*s$//'
