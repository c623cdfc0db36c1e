//go:build browser

package console_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"github.com/setpoint/setpoint/services/console"
)

// tab is a page in a headless Chromium of its own. A script error, or anything that the
// content security policy blocks, fails its test.
type tab struct {
	t   testing.TB
	ctx context.Context
}

func (p *plane) newTab() tab {
	p.t.Helper()
	binary, err := exec.LookPath("chromium")
	if err != nil {
		p.t.Fatalf("%v; install Chromium, and run this again", err)
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(binary), chromedp.WindowSize(1360, 900), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	for _, flag := range []string{"disable-gpu", "disable-quic", "disable-background-networking", "disable-component-update", "disable-sync"} {
		options = append(options, chromedp.Flag(flag, true))
	}
	ctx, giveUp := context.WithTimeout(context.Background(), 4*patience)
	ctx, endBrowser := chromedp.NewExecAllocator(ctx, options...)
	ctx, endTab := chromedp.NewContext(ctx)
	messages := chromedp.Console(ctx)
	var listening sync.WaitGroup
	listening.Go(func() {
		for m, err := range messages {
			if err != nil {
				return
			}
			if m.IsException() || m.Source == "security" {
				p.t.Errorf("the browser complains: %s", m)
			}
		}
	})
	p.t.Cleanup(func() {
		endTab()
		endBrowser()
		giveUp()
		listening.Wait()
	})
	return tab{p.t, ctx}
}

// adminTab follows a link that signs in, and then opens a path.
func (p *plane) adminTab(path string) tab {
	p.t.Helper()
	b := p.newTab()
	b.do(chromedp.Navigate(console.SignInLink(p.url, adminToken)))
	b.sees("h1", "Overview")
	b.visit(p.url + path)
	return b
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	check(b.t, chromedp.Do(b.ctx, steps...))
}

// visit opens a live page, and marks it so that wasNotReloaded can tell.
func (b tab) visit(url string) {
	b.t.Helper()
	b.do(chromedp.Navigate(url))
	b.sees("#connection", "Live")
	b.eval(`window.mark = "kept"`)
}

func (b tab) wasNotReloaded() {
	b.t.Helper()
	if b.eval(`String(window.mark)`) != "kept" {
		b.t.Error("the page was reloaded")
	}
}

func (b tab) eval(expression string) string {
	b.t.Helper()
	text, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](expression))
	check(b.t, err)
	return text
}

func (b tab) click(selector string) {
	b.t.Helper()
	b.do(chromedp.Click(chromedp.CSS(selector)))
}

// search presses "/" and types. KeyEvent would send the slash's text apart from its key, as no keyboard does.
func (b tab) search(keys string) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: input.DispatchKeyEventTypeKeyDown, Key: "/", Text: "/"})
	check(b.t, err)
	b.do(chromedp.KeyEvent(keys))
}

// sees waits until the visible text of what a selector matches holds a phrase.
func (b tab) sees(selector, phrase string) {
	b.t.Helper()
	read := chromedp.Evaluate[string](fmt.Sprintf(`[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.innerText ?? e.textContent).join(" ")`, selector))
	for deadline := time.Now().Add(patience); ; time.Sleep(25 * time.Millisecond) {
		text, err := chromedp.Run(b.ctx, read) // It fails while one page gives way to the next.
		if strings.Contains(strings.Join(strings.Fields(text), " "), phrase) {
			return
		}
		if time.Now().After(deadline) {
			b.t.Fatalf("%s does not show %q, but %q (%v)", selector, phrase, text, err)
		}
	}
}
