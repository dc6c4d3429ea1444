// Passes a Roman numeral that reads back as the case's number.

#include <stdio.h>
#include <string.h>

#include "oloproof.h"

static long value_of(uint8_t letter) {
  static const char LETTERS[] = "IVXLCDM";
  static const long VALUES[] = {1, 5, 10, 50, 100, 500, 1000};
  const char *found = memchr(LETTERS, letter, strlen(LETTERS));
  return found ? VALUES[found - LETTERS] : 0;
}

// Zero unless the JSON is a string of Roman letters.
static long read_numeral(oloproof_string_t json) {
  long total = 0;
  for (size_t at = 1; json.ptr[0] == '"' && at + 1 < json.len; at++) {
    long value = value_of(json.ptr[at]);
    if (value == 0) {
      return 0;
    }
    total += value < value_of(json.ptr[at + 1]) ? -value : value;
  }
  return total;
}

bool exports_oloproof_eval_evaluator_applies(
    exports_oloproof_eval_evaluator_scenario_t *scenario,
    exports_oloproof_eval_evaluator_applicability_t *applicability,
    exports_oloproof_eval_evaluator_call_error_t *error) {
  (void)error;
  exports_oloproof_eval_evaluator_scenario_free(scenario);
  applicability->tag = EXPORTS_OLOPROOF_EVAL_EVALUATOR_APPLICABILITY_APPLICABLE;
  return true;
}

bool exports_oloproof_eval_evaluator_evaluate(
    exports_oloproof_eval_evaluator_submission_t *submission,
    exports_oloproof_eval_evaluator_judgment_t *judgment,
    exports_oloproof_eval_evaluator_call_error_t *error) {
  (void)error;
  char digits[24];
  long number = read_numeral(submission->output);
  size_t length = (size_t)snprintf(digits, sizeof digits, "%ld", number);
  oloproof_string_t input = submission->scenario.input;

  judgment->verdict.tag = EXPORTS_OLOPROOF_EVAL_EVALUATOR_VERDICT_PASSED;
  judgment->verdict.val.passed =
      number > 0 && length == input.len && memcmp(digits, input.ptr, length) == 0;
  judgment->rationale.is_some = false;
  exports_oloproof_eval_evaluator_submission_free(submission);
  return true;
}
