package human

import "strings"

// Clip shortens text to a number of characters.
func Clip(most int, text string) string {
	if runes := []rune(text); len(runes) > most {
		return string(runes[:most-1]) + "…"
	}
	return text
}

// Brief is like Clip, for a message. It never cuts the first clause that suggests a command, or anything after it,
// because a truncated command may do something else.
func Brief(most int, message string) string {
	command := strings.Index(message, "setpoint ")
	if command < 0 {
		return Clip(most, message)
	}
	clause := max(strings.LastIndex(message[:command], "; "), 0)
	return Clip(most, message[:clause]) + message[clause:]
}
