// Gives the label of the first word of words.txt that the text has.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
)

func main() {
	var text string
	if err := json.NewDecoder(os.Stdin).Decode(&text); err != nil {
		log.Fatal(err)
	}
	words, err := os.ReadFile("words.txt")
	if err != nil {
		log.Fatal(err)
	}
	found := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return r < 'a' || r > 'z' })
	for _, row := range strings.Split(string(words), "\n") {
		if word, label, _ := strings.Cut(row, " "); slices.Contains(found, word) {
			fmt.Println(label)
			return
		}
	}
	fmt.Println("unknown")
}
