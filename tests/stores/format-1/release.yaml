rules: [{id: floor, metric: right, min: 0.3}]
