<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="playgate" tests="3" skipped="0" failures="1" errors="0" …>
    <testsuite name="site" tests="3" skipped="0" errors="0" failures="1" …>
        <testcase name="a" classname="site">
            <system-out>would change: ok=3 changed=2 unreachable=0 failed=0 skipped=2 rescued=0 ignored=0</system-out>
        </testcase>
        <testcase name="b" classname="site">
            <system-out>would change: ok=3 changed=2 unreachable=0 failed=0 skipped=2 rescued=0 ignored=0</system-out>
        </testcase>
        <testcase name="c" classname="site">
            <failure message="Check the disk: The disk is full.">Check the disk: The disk is full.</failure>
            <system-out>failed: ok=2 changed=2 unreachable=0 failed=1 skipped=1 rescued=0 ignored=0</system-out>
        </testcase>
    </testsuite>
</testsuites>
