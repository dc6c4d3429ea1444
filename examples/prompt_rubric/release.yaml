version: 1
# The judge is a model. Read its verdicts before you let them decide a release.
require_validated_evaluators: false
rules:
  - {id: faithful-floor, metric: faithful, min: 0.7}
