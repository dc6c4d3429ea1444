// Finds the date in a sentence. It reads the case from standard input and prints its answer, so it
// needs no SDK.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"strings"
	"time"
)

func main() {
	log.SetFlags(0)
	var text string
	if err := json.NewDecoder(os.Stdin).Decode(&text); err != nil {
		log.Fatal(err)
	}
	layouts, err := os.ReadFile("layouts.txt")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(findDate(strings.Fields(text), strings.Split(string(layouts), "\n")))
}

// findDate returns the first run of words that fits one of the layouts, as an ISO date.
func findDate(words, layouts []string) string {
	for start := range words {
		for _, layout := range layouts {
			end := start + len(strings.Fields(layout))
			if end == start || end > len(words) {
				continue
			}
			phrase := strings.TrimRight(strings.Join(words[start:end], " "), ".,?!")
			if date, err := time.Parse(strings.TrimSpace(layout), phrase); err == nil {
				return date.Format(time.DateOnly)
			}
		}
	}
	return "none"
}
