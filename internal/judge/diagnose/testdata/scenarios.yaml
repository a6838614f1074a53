# Named histories, each played for every view and scrape interval that it lists, with three phases of the scrapes in the slow suite.
# Each begins with five calm minutes. No history may be green with clients out, raise an alarm with all back,
# name "stranded" when nobody gave up, or show more streams than there are clients.
#
# steps:  wait N, deploy DRAIN, replace DRAIN (new names), scale-in DRAIN, crash DOWN, crash-one DOWN, drop PERCENT,
#         give-up PERCENT, backoff MEAN, demand PERCENT, slide PERCENT (in each ten minutes), api-errors N, overload N.
#         Times are in seconds.
# expect: storms is the fewest and the most. Every id in "names" must be raised, and none in "never".

- name: a slow deploy strands clients
  streams: 2000
  visit: 1200
  views: [pods, haproxy, pods-and-proxy]
  scrapes: [5, 15, 30]
  steps: [give-up 45, deploy 75, wait 240]
  expect: {storms: [0, 1], names: [stranded], ends: not green}

- name: the same deploy is never green, however little is scraped
  streams: 2000
  visit: 1200
  steps: [give-up 45, deploy 75, wait 240]
  expect: {storms: [0, 1], ends: not green}

- name: a clean deploy of streams that last five minutes at most, and its echo
  streams: 20000
  visit: 3600
  traffic: {max_life: 300}
  steps: [deploy 45, wait 700]
  expect: {storms: [0, 0], ends: green}

- name: stranded clients are not forgotten when streams last five minutes at most
  streams: 20000
  visit: 7200
  traffic: {max_life: 300}
  steps: [give-up 40, crash 10, give-up 0, wait 1200]
  expect: {ends: not green}

- name: a pod leaves discovery and then drains
  streams: 5000
  delists: true
  views: [pods, pod-gauges]
  steps: [scale-in 30, wait 300]
  expect: {storms: [0, 0], ends: green}

- name: a quick deploy of a few clients
  streams: 120
  visit: 36000
  views: [pods]
  scrapes: [1, 5, 15]
  steps: [deploy 8, wait 200]
  expect: {never: [duplicate-streams]}

- name: the API fails while the streams hold
  streams: 2000
  views: [mixed-proxy, pods-and-proxy]
  steps: [api-errors 45, wait 200]
  expect: {storms: [0, 0], ends: green}

- name: a long outage invents nobody
  streams: 5000
  visit: 300
  views: [pods, haproxy, pods-and-proxy]
  steps: [crash 150, wait 600]
  expect: {storms: [1, 1], never: [stranded, duplicate-streams], ends: green}

- name: an ordinary recovery is never stuck
  streams: 5000
  views: [pods, haproxy]
  scrapes: [60]
  steps: [crash 20, wait 600]
  expect: {storms: [1, 1], stuck: false, ends: green}

- name: a second outage does not excuse those whom the first stranded
  streams: 280
  visit: 360000
  views: [pods, haproxy]
  scrapes: [1, 5, 15]
  steps: [give-up 50, crash 5, give-up 0, wait 90, crash 16, wait 300]
  expect: {names: [stranded], stuck: true, ends: not green}

- name: demand falls after a stranding
  streams: 5000
  visit: 1800
  steps: [give-up 40, crash 10, give-up 0, wait 200, demand 30, wait 600]
  expect: {ends: not green}

- name: demand rises after a stranding
  streams: 5000
  visit: 3600
  steps: [give-up 40, crash 10, give-up 0, wait 200, demand 250, wait 900]
  expect: {ends: not green}

- name: one pod restarts again and again
  streams: 2000
  views: [pods, pod-gauges]
  scrapes: [5, 15, 30]
  steps: [crash-one 5, wait 65, crash-one 5, wait 65, crash-one 5, wait 65, crash-one 5, wait 600]
  expect: {storms: [0, 1], names: [crash-loop], deploy: false, ends: green}

- name: demand halves
  streams: 20000
  visit: 600
  traffic: {heavy_tail: true}
  views: [pods, haproxy]
  steps: [demand 50, wait 900]
  expect: {storms: [0, 0], ends: green}

- name: a deploy strands clients while the streams keep rising
  streams: 50000
  visit: 7200
  steps: [slide 30, wait 200, give-up 40, deploy 150, wait 400]
  expect: {ends: not green}

- name: a very slow deploy strands clients, seen from a proxy
  streams: 50000
  visit: 7200
  views: [mixed-proxy, proxy-gauge]
  steps: [give-up 30, deploy 400, wait 200]
  expect: {ends: not green}

- name: a surge of new clients follows a stranding at once
  streams: 20000
  visit: 7200
  steps: [give-up 70, drop 60, give-up 0, wait 15, slide 300, wait 300, slide -300, wait 300]
  expect: {ends: not green}

- name: clients that came during a deploy do not make up for a later stranding
  streams: 20000
  visit: 7200
  scrapes: [5, 15, 30]
  steps: [slide 200, deploy 60, slide -200, give-up 35, crash 20, wait 300]
  expect: {ends: not green}

- name: nor for those whom the next deploy strands
  streams: 20000
  visit: 7200
  scrapes: [5, 15]
  steps: [slide 60, deploy 100, slide -60, give-up 35, deploy 25, wait 300]
  expect: {ends: not green}

- name: a clean deploy of clients that back off for long
  streams: 50000
  visit: 3600
  steps: [backoff 15, deploy 120, wait 400]
  expect: {never: [stranded], ends: green}

- name: a quick clean deploy of such clients, seen from a proxy
  streams: 50000
  visit: 3600
  views: [mixed-proxy, proxy-gauge]
  steps: [backoff 8, deploy 40, wait 400]
  expect: {never: [stranded], ends: green}

- name: streams that are counted on an old pod and on its successor are no new clients
  streams: 50000
  visit: 3600
  views: [pods, pod-gauges]
  scrapes: [60]
  steps: [backoff 8, replace 40, wait 400]
  expect: {never: [stranded], ends: green}

- name: a clean deploy in the evening's ebb
  streams: 50000
  visit: 3600
  steps: [slide -3, wait 600, deploy 60, wait 1200]
  expect: {storms: [0, 0], ends: green}

- name: a clean deploy leaves the new servers with the shortest visits
  streams: 200000
  visit: 300
  traffic: {heavy_tail: true}
  views: [pods, haproxy]
  steps: [deploy 40, slide -10, wait 900]
  expect: {storms: [0, 0], ends: green}

- name: short visits that come and go do not replace the long ones who were stranded
  streams: 50000
  visit: 300
  traffic: {heavy_tail: true}
  steps: [give-up 70, crash 10, wait 1200]

- name: a deploy strands clients after demand has fallen
  streams: 100000
  visit: 1800
  steps: [demand 50, wait 300, give-up 60, deploy 60, wait 200]
  expect: {ends: not green}

- name: demand rises after a clean deploy
  streams: 100000
  visit: 7200
  scrapes: [5, 15]
  steps: [deploy 60, slide 100, wait 300, slide -100, wait 200]
  expect: {storms: [0, 0], ends: green}

- name: an overload leaves the gauges almost full
  streams: 20000
  visit: 7200
  views: [pod-gauges]
  scrapes: [15, 30]
  steps: [backoff 1.1, overload 200]
  expect: {ends: not green}

- name: so does one that evens out the servers after a deploy
  streams: 20000
  visit: 7200
  views: [pod-gauges]
  scrapes: [2, 5, 15, 30]
  steps: [replace 40, wait 120, backoff 1.1, overload 200]
  expect: {ends: not green}

- name: new visitors give stranded clients no time to recovery
  streams: 5000
  visit: 900
  scrapes: [2, 5, 15]
  steps: [give-up 40, demand 150, deploy 25, wait 10, wait 240]
  expect: {eta: false}

- name: clients who back off have a time to recovery
  streams: 5000
  scrapes: [2, 5, 15]
  steps: [backoff 40, drop 80, wait 300]
  expect: {eta: true}

- name: a slow deploy strands clients whose visits are mostly short
  streams: 100000
  visit: 240
  traffic: {heavy_tail: true}
  views: [pods, pods-and-proxy]
  scrapes: [1, 5, 10]
  steps: [slide 0, give-up 75, deploy 190, wait 120]
  expect: {ends: not green}
