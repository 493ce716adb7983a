<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="cpload" tests="9" failures="1" errors="0" time="60.000">
  <testsuite name="cpload.example (qps=5, burst=10)" tests="3" failures="1" errors="0" time="20.000" skipped="0">
    <testcase name="run 1 is complete and valid" classname="cpload.example (qps=5, burst=10)" time="10.000">
      <system-out>complete: offered 10.0/s, achieved 10.0/s</system-out>
    </testcase>
    <testcase name="run 2 is complete and valid" classname="cpload.example (qps=5, burst=10)" time="10.000">
      <system-out>complete: offered 10.0/s, achieved 10.0/s</system-out>
    </testcase>
    <testcase name="p99 &lt;= 100ms" classname="cpload.example (qps=5, burst=10)" time="0.000">
      <failure message="observed 3.97s in 100 samples">observed 3.97s in 100 samples</failure>
    </testcase>
  </testsuite>
  <testsuite name="cpload.example (qps=20, burst=10)" tests="3" failures="0" errors="0" time="20.000" skipped="0">
    <testcase name="run 1 is complete and valid" classname="cpload.example (qps=20, burst=10)" time="10.000">
      <system-out>complete: offered 10.0/s, achieved 10.0/s</system-out>
    </testcase>
    <testcase name="run 2 is complete and valid" classname="cpload.example (qps=20, burst=10)" time="10.000">
      <system-out>complete: offered 10.0/s, achieved 10.0/s</system-out>
    </testcase>
    <testcase name="p99 &lt;= 100ms" classname="cpload.example (qps=20, burst=10)" time="0.000">
      <system-out>observed 54.8ms in 100 samples</system-out>
    </testcase>
  </testsuite>
  <testsuite name="cpload.example (qps=-1, burst=10)" tests="3" failures="0" errors="0" time="20.000" skipped="0">
    <testcase name="run 1 is complete and valid" classname="cpload.example (qps=-1, burst=10)" time="10.000">
      <system-out>complete: offered 10.0/s, achieved 10.0/s</system-out>
    </testcase>
    <testcase name="run 2 is complete and valid" classname="cpload.example (qps=-1, burst=10)" time="10.000">
      <system-out>complete: offered 10.0/s, achieved 10.0/s</system-out>
    </testcase>
    <testcase name="p99 &lt;= 100ms" classname="cpload.example (qps=-1, burst=10)" time="0.000">
      <system-out>observed 5.35ms in 100 samples</system-out>
    </testcase>
  </testsuite>
</testsuites>
