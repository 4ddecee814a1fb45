# The plant of `spallwatch demo`. Nothing here exists: every capture comes from the simulator.
name: Demo paper mill (simulated)
simulated: true

defaults:
  site: Demo mill
  unit: g
  interval: 5s
  stopped_below: 0.003

machines:
  - machine: fan-pump-1
    name: Fan pump 1
    asset_id: PM1-P-101
    area: Wet end
    machine_type: fan pump
    rpm: 1780
    bearing: 6205
    iso_class: group1-flexible
    points:
      - {point: drive-end, name: Drive end}
      - {point: free-end, name: Free end}

  - machine: fan-pump-2
    name: Fan pump 2 (standby)
    asset_id: PM1-P-102
    area: Wet end
    machine_type: fan pump
    rpm: 1780
    bearing: 6205
    iso_class: group1-flexible
    points:
      - {point: drive-end, name: Drive end}
      - {point: free-end, name: Free end}

  - machine: refiner
    name: Refiner
    asset_id: PM1-R-201
    area: Stock preparation
    rpm: 1485
    iso_class: group1-flexible
    points:
      - {point: motor, name: Motor, bearing: 6205}
      - {point: disc-end, name: Disc end, elements: 12, element_diameter: 22, pitch_diameter: 125}

  - machine: agitator
    name: Agitator
    asset_id: PM1-A-210
    area: Stock preparation
    rpm: 2960
    bearing: 6205
    iso_class: group2-flexible
    points:
      - {point: motor, name: Motor}
      - {point: gearbox-output, name: Gearbox output, gear_ratio: 0.5}

  - machine: hood-fan
    name: Hood exhaust fan
    asset_id: PM1-F-301
    area: Dryer section
    rpm: 1480
    bearing: 6205
    iso_class: group2-flexible
    points:
      - {point: drive-end, name: Drive end}
      - {point: free-end, name: Free end}

  - machine: vacuum-pump
    name: Vacuum pump
    asset_id: PM1-P-140
    area: Wet end
    rpm: 1770
    bearing: 6205
    iso_class: group1-flexible
    points:
      - {point: drive-end, name: Drive end}
      - {point: free-end, name: Free end}

  # A variable-speed drive: each capture brings its speed.
  - machine: winder
    name: Winder
    asset_id: PM1-W-401
    area: Finishing
    bearing: 6205
    iso_class: group1-flexible
    points:
      - {point: drive-end, name: Drive end}
