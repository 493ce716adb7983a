<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="cpload" tests="9" failures="5" errors="0" time="0.000">
  <testsuite name="cpload.example.trend" tests="9" failures="5" errors="0" time="0.000" skipped="0">
    <testcase name="p50" classname="cpload.example.trend" time="0.000">
      <failure message="REGRESSED: base 5.02ms, candidate 15.0ms, change 2.99× (90% interval -), allowed +10.0%, detectable -">REGRESSED: base 5.02ms, candidate 15.0ms, change 2.99× (90% interval -), allowed +10.0%, detectable -</failure>
    </testcase>
    <testcase name="p99" classname="cpload.example.trend" time="0.000">
      <failure message="REGRESSED: base 20.1ms, candidate 60.0ms, change 2.99× (90% interval -), allowed +10.0%, detectable -">REGRESSED: base 20.1ms, candidate 60.0ms, change 2.99× (90% interval -), allowed +10.0%, detectable -</failure>
    </testcase>
    <testcase name="goodput" classname="cpload.example.trend" time="0.000">
      <system-out>within tolerance: base 100.0/s, candidate 100.0/s, change 0% (90% interval -2.0% to +2.0%), allowed -10.0%, detectable -13.1%</system-out>
    </testcase>
    <testcase name="rejected" classname="cpload.example.trend" time="0.000">
      <system-out>within tolerance: base 0%, candidate 0%, change 0pt (90% interval -0.2pt to +0.2pt), allowed +1.0pt, detectable +1.4pt</system-out>
    </testcase>
    <testcase name="failed" classname="cpload.example.trend" time="0.000">
      <system-out>within tolerance: base 0%, candidate 0%, change 0pt (90% interval -0.2pt to +0.2pt), allowed +1.0pt, detectable +1.4pt</system-out>
    </testcase>
    <testcase name="p50 of operator get in main" classname="cpload.example.trend" time="0.000">
      <failure message="REGRESSED: base 5.02ms, candidate 15.0ms, change 2.99× (90% interval -), allowed +10.0%, detectable -">REGRESSED: base 5.02ms, candidate 15.0ms, change 2.99× (90% interval -), allowed +10.0%, detectable -</failure>
    </testcase>
    <testcase name="p99 of operator get in main" classname="cpload.example.trend" time="0.000">
      <failure message="REGRESSED: base 20.1ms, candidate 60.0ms, change 2.99× (90% interval -), allowed +10.0%, detectable -">REGRESSED: base 20.1ms, candidate 60.0ms, change 2.99× (90% interval -), allowed +10.0%, detectable -</failure>
    </testcase>
    <testcase name="failed of operator get in main" classname="cpload.example.trend" time="0.000">
      <system-out>within tolerance: base 0%, candidate 0%, change 0pt (90% interval -0.2pt to +0.2pt), allowed +1.0pt, detectable +1.4pt</system-out>
    </testcase>
    <testcase name="verdict" classname="cpload.example.trend" time="0.000">
      <failure message="The newest result (build=8) is worse than the history once was in overall p50 (5.02ms → 15.0ms) and p50 of operator get (5.02ms → 15.0ms). That fails until it is mended, or accepted with --since &#34;build=4&#34;. From build=4 on, overall p50 went from 5.02ms to 7.52ms.">The newest result (build=8) is worse than the history once was in overall p50 (5.02ms → 15.0ms) and p50 of operator get (5.02ms → 15.0ms). That fails until it is mended, or accepted with --since &#34;build=4&#34;. From build=4 on, overall p50 went from 5.02ms to 7.52ms.</failure>
    </testcase>
  </testsuite>
</testsuites>
