-- wrk script: each request is a new lead, and the last line printed is the result as JSON.
wrk.method = "POST"
wrk.headers["Content-Type"] = "application/x-www-form-urlencoded"

local LEAD = "email=lead%d%%40example.org&name=Lead+%d&company=Analytical+Engines&utm_source=webinar"
  .. "&message=We+would+like+a+demonstration+next+week+and+prices+for+a+team+of+thirty"
-- Each run starts at another number, or a browser's posts would be merged with the last run's as double clicks.
local count = os.time() % 1000 * 1000000

function request()
  count = count + 1
  return wrk.format(nil, nil, nil, LEAD:format(count, count))
end

function done(summary, latency)
  local errors = summary.errors
  print(('{"acknowledged": %d, "failed": %d, "seconds": %f, "p99_ms": %f}'):format(
    summary.requests - errors.status,
    errors.status + errors.connect + errors.read + errors.write + errors.timeout,
    summary.duration / 1e6,
    latency:percentile(99) / 1e3))
end
