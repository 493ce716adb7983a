<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="cpload" tests="10" failures="5" errors="0" time="0.000">
  <testsuite name="cpload.example.comparison" tests="10" failures="5" errors="0" time="0.000" skipped="1">
    <testcase name="p50" classname="cpload.example.comparison" time="0.000">
      <failure message="REGRESSED: base 5.30ms, candidate 7.85ms, change +48.0% (90% interval +45.3% to +50.9%), allowed +10.0%, detectable +12.2%">REGRESSED: base 5.30ms, candidate 7.85ms, change +48.0% (90% interval +45.3% to +50.9%), allowed +10.0%, detectable +12.2%</failure>
    </testcase>
    <testcase name="p99" classname="cpload.example.comparison" time="0.000">
      <failure message="REGRESSED: base 10.5ms, candidate 15.5ms, change +48.1% (90% interval +45.3% to +50.9%), allowed +10.0%, detectable +12.2%">REGRESSED: base 10.5ms, candidate 15.5ms, change +48.1% (90% interval +45.3% to +50.9%), allowed +10.0%, detectable +12.2%</failure>
    </testcase>
    <testcase name="p999" classname="cpload.example.comparison" time="0.000">
      <skipped message="not judged: base 10.6ms, candidate 15.7ms, change +48.1% (90% interval +45.3% to +51.0%), allowed +10.0%, detectable -; a run has only 1000 samples, and this figure needs 10000">not judged: base 10.6ms, candidate 15.7ms, change +48.1% (90% interval +45.3% to +51.0%), allowed +10.0%, detectable -; a run has only 1000 samples, and this figure needs 10000</skipped>
    </testcase>
    <testcase name="goodput" classname="cpload.example.comparison" time="0.000">
      <system-out>within tolerance: base 100.0/s, candidate 100.0/s, change 0% (90% interval 0% to 0%), allowed -10.0%, detectable -10.6%</system-out>
    </testcase>
    <testcase name="rejected" classname="cpload.example.comparison" time="0.000">
      <system-out>within tolerance: base 0%, candidate 0%, change 0pt (90% interval 0pt to 0pt), allowed +1.0pt, detectable +1.0pt</system-out>
    </testcase>
    <testcase name="failed" classname="cpload.example.comparison" time="0.000">
      <system-out>within tolerance: base 0%, candidate 0%, change 0pt (90% interval 0pt to 0pt), allowed +1.0pt, detectable +1.0pt</system-out>
    </testcase>
    <testcase name="p50 of operator get in main" classname="cpload.example.comparison" time="0.000">
      <failure message="REGRESSED: base 5.30ms, candidate 7.85ms, change +48.0% (90% interval +45.3% to +50.9%), allowed +10.0%, detectable +12.2%">REGRESSED: base 5.30ms, candidate 7.85ms, change +48.0% (90% interval +45.3% to +50.9%), allowed +10.0%, detectable +12.2%</failure>
    </testcase>
    <testcase name="p99 of operator get in main" classname="cpload.example.comparison" time="0.000">
      <failure message="REGRESSED: base 10.5ms, candidate 15.5ms, change +48.1% (90% interval +45.3% to +50.9%), allowed +10.0%, detectable +12.2%">REGRESSED: base 10.5ms, candidate 15.5ms, change +48.1% (90% interval +45.3% to +50.9%), allowed +10.0%, detectable +12.2%</failure>
    </testcase>
    <testcase name="failed of operator get in main" classname="cpload.example.comparison" time="0.000">
      <system-out>within tolerance: base 0%, candidate 0%, change 0pt (90% interval 0pt to 0pt), allowed +1.0pt, detectable +1.0pt</system-out>
    </testcase>
    <testcase name="verdict" classname="cpload.example.comparison" time="0.000">
      <failure message="The candidate (v1.34.3) is worse than the base (v1.32.3) in overall p99 (10.5ms → 15.5ms) and p99 of operator get (10.5ms → 15.5ms).">The candidate (v1.34.3) is worse than the base (v1.32.3) in overall p99 (10.5ms → 15.5ms) and p99 of operator get (10.5ms → 15.5ms).</failure>
    </testcase>
  </testsuite>
</testsuites>
