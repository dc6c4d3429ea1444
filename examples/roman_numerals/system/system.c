// Writes a number as a Roman numeral. `oloproof build` generates oloproof.h from the contract.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "oloproof.h"

static const struct {
  long value;
  const char *letters;
} PARTS[] = {{1000, "M"}, {900, "CM"}, {500, "D"}, {400, "CD"}, {100, "C"}, {90, "XC"}, {50, "L"},
             {40, "XL"},  {10, "X"},   {9, "IX"},  {5, "V"},    {4, "IV"},  {1, "I"}};

bool exports_oloproof_eval_answerer_describe(exports_oloproof_eval_answerer_identity_t *identity) {
  oloproof_string_dup(&identity->name, "roman-numerals");
  identity->version.is_some = false;
  return true;
}

// Returns true with `answer` set, or false with `error` set. The bindings free either.
bool exports_oloproof_eval_answerer_answer(exports_oloproof_eval_answerer_request_t *request,
                                           exports_oloproof_eval_answerer_json_t *answer,
                                           exports_oloproof_eval_answerer_call_error_t *error) {
  // The contract's strings have a length, and no zero at the end.
  char digits[8], *end;
  snprintf(digits, sizeof digits, "%.*s", (int)request->input.len, (char *)request->input.ptr);
  exports_oloproof_eval_answerer_request_free(request);
  long number = strtol(digits, &end, 10);
  if (*end != '\0' || number < 1 || number > 3999) {
    error->tag = OLOPROOF_EVAL_TYPES_CALL_ERROR_FAILED;
    oloproof_string_dup(&error->val.failed, "the input is not a whole number from 1 to 3999");
    return false;
  }

  fprintf(stderr, "writing %ld\n", number);
  char json[24] = "\"";
  for (size_t part = 0; number > 0; part++) {
    for (; number >= PARTS[part].value; number -= PARTS[part].value) {
      strcat(json, PARTS[part].letters);
    }
  }
  oloproof_string_dup(answer, strcat(json, "\""));
  return true;
}
