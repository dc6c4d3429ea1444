rules: [{id: floor, metric: kind, min: 0.5}]
