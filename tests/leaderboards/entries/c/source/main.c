// Gives the label of the first word of words.txt that the text has.
#include <ctype.h>
#include <stdio.h>
#include <string.h>

int main(void) {
  char text[4096] = " ", word[64], label[64], spaced[68];
  size_t length = 1;
  for (int next; length < sizeof text - 1 && (next = getchar()) != EOF;) {
    if (next == '\\') getchar();  // The letter of an escape, such as \n, is not part of a word.
    text[length++] = isalpha(next) ? tolower(next) : ' ';
  }
  FILE *words = fopen("words.txt", "r");
  if (!words) return 1;
  while (fscanf(words, "%63s %63s", word, label) == 2) {
    snprintf(spaced, sizeof spaced, " %s ", word);
    if (strstr(text, spaced)) return puts(label) == EOF;
  }
  return puts("unknown") == EOF;
}
