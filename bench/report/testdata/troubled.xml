<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="cpload" tests="4" failures="2" errors="0" time="20.000">
  <testsuite name="cpload.example" tests="4" failures="2" errors="0" time="20.000" skipped="0">
    <testcase name="run 1 is complete and valid" classname="cpload.example" time="20.000">
      <system-out>complete: offered 200.0/s, achieved 194.4/s; A message that is long enough to need a second line is wrapped at a space, under its own first word.</system-out>
    </testcase>
    <testcase name="p99 &lt;= 1s (class mutating)" classname="cpload.example" time="0.000">
      <failure message="observed 842ms in 900 samples; 100 of 1,000 requests (10.0%) failed, and at most 1% may unless a threshold sets failed for them">observed 842ms in 900 samples; 100 of 1,000 requests (10.0%) failed, and at most 1% may unless a threshold sets failed for them</failure>
    </testcase>
    <testcase name="failed &lt;= 5%" classname="cpload.example" time="0.000">
      <system-out>observed 2.5% in 4,000 samples</system-out>
    </testcase>
    <testcase name="p99 &lt;= 30s (verb list)" classname="cpload.example" time="0.000">
      <failure message="observed - in 0 samples; No request matched.">observed - in 0 samples; No request matched.</failure>
    </testcase>
  </testsuite>
</testsuites>
