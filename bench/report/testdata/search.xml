<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="cpload" tests="1" failures="0" errors="0" time="40.000">
  <testsuite name="cpload.example.search" tests="1" failures="0" errors="0" time="40.000" skipped="0">
    <testcase name="a load holds" classname="cpload.example.search" time="40.000">
      <system-out>The capacity is 14/s to 14.8/s (scale 1.41 held each time). What gave way above it: latency. Why: the threshold p99 &lt;= 100ms failed, with the time going to the server.</system-out>
    </testcase>
  </testsuite>
</testsuites>
