package output

import (
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/term"
)

// Progress shows what a command is waiting for. On a terminal it redraws one line. Otherwise it prints plain lines
// when something has changed. A short wait prints nothing.
type Progress struct {
	w      io.Writer
	width  int // Zero unless w is a terminal.
	verb   string
	names  []string
	stop   chan struct{}
	ticker sync.WaitGroup

	mu      sync.Mutex
	items   []progressItem
	done    int
	printed int
	drawn   bool
}

type progressItem struct {
	why, printed string
	done         bool
}

// StartProgress starts reporting on the named items, as in "2 of 5 ready" for the verb "ready". The caller must
// call Stop.
func StartProgress(w io.Writer, verb string, names []string) *Progress {
	p := &Progress{
		w: w, verb: verb, names: names, items: make([]progressItem, len(names)), stop: make(chan struct{}), printed: -1,
	}
	interval := time.Second
	if f, ok := w.(*os.File); ok && os.Getenv("TERM") != "dumb" {
		if width, _, err := term.GetSize(int(f.Fd())); err == nil && width > 1 {
			p.width, interval = width, 150*time.Millisecond
		}
	}
	p.ticker.Go(func() {
		for tick := time.Tick(interval); ; {
			select {
			case <-tick:
				p.report()
			case <-p.stop:
				return
			}
		}
	})
	return p
}

// Waiting records why item i is not done.
func (p *Progress) Waiting(i int, why string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.items[i].why = why
}

// Done records that item i is done. Unless line is empty, it erases the progress line and prints line to w.
func (p *Progress) Done(i int, w io.Writer, line string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.items[i].done {
		return
	}
	p.items[i].done = true
	p.done++
	if line != "" {
		p.erase()
		_, _ = fmt.Fprintln(w, line)
	}
}

// Note erases the progress line and prints a line.
func (p *Progress) Note(line string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.erase()
	_, _ = fmt.Fprintln(p.w, line)
}

// Stop ends the reports, and returns "name: why" for each item that is not done.
func (p *Progress) Stop() []string {
	close(p.stop)
	p.ticker.Wait()
	p.erase()
	var left []string
	for i, item := range p.items {
		if !item.done {
			left = append(left, p.line(i))
		}
	}
	return left
}

func (p *Progress) line(i int) string {
	if p.items[i].why == "" {
		return p.names[i]
	}
	return p.names[i] + ": " + p.items[i].why
}

func (p *Progress) erase() {
	if p.drawn {
		_, _ = io.WriteString(p.w, "\r\x1b[K")
		p.drawn = false
	}
}

func (p *Progress) report() {
	p.mu.Lock()
	defer p.mu.Unlock()
	summary := fmt.Sprintf("waiting: %d of %d %s", p.done, len(p.items), p.verb)
	if p.width > 0 {
		p.draw(summary)
	} else {
		p.log(summary)
	}
}

func (p *Progress) draw(summary string) {
	for i, item := range p.items {
		if !item.done {
			summary += "; " + p.line(i)
			break
		}
	}
	// A line that wraps cannot be erased.
	_, _ = fmt.Fprintf(p.w, "\r\x1b[K%.*s", p.width-1, summary)
	p.drawn = true
}

// log prints only the first few remaining items, so that a wait for thousands of them does not flood a CI log.
func (p *Progress) log(summary string) {
	const few = 5
	changes := ""
	for i, seen := 0, 0; i < len(p.items) && seen < few; i++ {
		if item := &p.items[i]; !item.done {
			seen++
			if item.why != item.printed {
				changes = changes + "  " + p.line(i) + "\n"
				item.printed = item.why
			}
		}
	}
	if changes != "" || p.done != p.printed {
		_, _ = io.WriteString(p.w, summary+"\n"+changes)
		p.printed = p.done
	}
}
