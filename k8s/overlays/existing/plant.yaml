name: Example plant
defaults: {unit: g, interval: 1h}
machines:
  - machine: pump-1
    rpm: 1480
    stopped_below: 0.01
    bearing: 6205
    points: [drive-end, free-end]
