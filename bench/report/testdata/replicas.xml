<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="cpload" tests="8" failures="1" errors="0" time="10.000">
  <testsuite name="cpload.example" tests="8" failures="1" errors="0" time="10.000" skipped="5">
    <testcase name="run 1 is complete and valid" classname="cpload.example" time="10.000">
      <system-out>complete: offered 100.0/s, achieved 100.0/s; dbs ready after a create: p50 222ms, p99 &gt;5.00s, 10 of 100 unfinished</system-out>
    </testcase>
    <testcase name="no stale-read" classname="cpload.example" time="0.000">
      <failure message="1 violation in 1,000 checks; ns-0/db-3: a get showed version 40 after 41 was acknowledged">1 violation in 1,000 checks; ns-0/db-3: a get showed version 40 after 41 was acknowledged</failure>
    </testcase>
    <testcase name="no lost-write" classname="cpload.example" time="0.000">
      <system-out>0 violations in 100 checks</system-out>
    </testcase>
    <testcase name="no version-order" classname="cpload.example" time="0.000">
      <skipped message="not checked">not checked</skipped>
    </testcase>
    <testcase name="no double-win" classname="cpload.example" time="0.000">
      <skipped message="not checked">not checked</skipped>
    </testcase>
    <testcase name="no list-snapshot" classname="cpload.example" time="0.000">
      <skipped message="not checked">not checked</skipped>
    </testcase>
    <testcase name="no watch-order" classname="cpload.example" time="0.000">
      <skipped message="not checked">not checked</skipped>
    </testcase>
    <testcase name="no watch-gap" classname="cpload.example" time="0.000">
      <skipped message="not checked: no group watches">not checked: no group watches</skipped>
    </testcase>
  </testsuite>
</testsuites>
