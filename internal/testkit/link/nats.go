package link

import (
	"bufio"
	"bytes"
	"io"
	"math/rand/v2"
	"slices"
	"strconv"
)

// mangled reads whole commands from a NATS client, and drops, repeats or reorders Setpoint's messages.
func (l *Link) mangled(r *bufio.Reader) func() ([]byte, error) {
	var held []byte
	return func() ([]byte, error) {
		command, subject, err := readCommand(r)
		if err != nil || !bytes.HasPrefix(subject, []byte("setpoint.")) {
			return command, err
		}
		l.mu.Lock()
		chance := l.fault.Mangle
		l.mu.Unlock()
		overtaken := held
		held = nil
		switch roll := rand.Float64(); {
		case roll >= chance:
			return append(command, overtaken...), nil
		case roll < chance/3:
			return overtaken, nil
		case roll < chance*2/3:
			return slices.Concat(command, overtaken, command), nil
		default:
			held = command
			return overtaken, nil
		}
	}
}

// readCommand returns one command with its payload, and its subject if it publishes.
func readCommand(r *bufio.Reader) (command, subject []byte, err error) {
	line, err := r.ReadBytes('\n')
	words := bytes.Fields(line)
	if err != nil || len(words) < 3 || string(words[0]) != "PUB" && string(words[0]) != "HPUB" {
		return line, nil, err
	}
	size, err := strconv.Atoi(string(words[len(words)-1]))
	if err != nil {
		return nil, nil, err
	}
	payload := make([]byte, size+len("\r\n"))
	_, err = io.ReadFull(r, payload)
	return slices.Concat(line, payload), words[1], err
}
