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
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(binary),
		chromedp.WindowSize(1360, 900), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	for _, flag := range []string{
		"disable-gpu", "disable-quic", "disable-background-networking", "disable-component-update", "disable-sync",
	} {
		options = append(options, chromedp.Flag(flag, true))
	}
	ctx, giveUp := context.WithTimeout(context.Background(), 4*patience)
	ctx, endBrowser := chromedp.NewExecAllocator(ctx, options...)
	p.t.Cleanup(func() {
		endBrowser()
		giveUp()
	})
	return tab{p.t, ctx}.another()
}

// another opens a further tab, which shares the first one's cookies.
func (b tab) another() tab {
	ctx, endTab := chromedp.NewContext(b.ctx)
	messages := chromedp.Console(ctx)
	var listening sync.WaitGroup
	listening.Go(func() {
		for m, err := range messages {
			if err != nil {
				return
			}
			if m.IsException() || m.Source == "security" {
				b.t.Errorf("the browser complains: %s", m)
			}
		}
	})
	b.t.Cleanup(func() {
		endTab()
		listening.Wait()
	})
	return tab{b.t, ctx}
}

// adminTab follows a link that signs in, and then opens a path.
func (p *plane) adminTab(path string) tab {
	p.t.Helper()
	return p.tabOf(adminToken, path)
}

func (p *plane) tabOf(token, path string) tab {
	p.t.Helper()
	b := p.newTab()
	b.do(chromedp.Navigate(console.SignInLink(p.url, token)))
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
	_, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{
		Type: input.DispatchKeyEventTypeKeyDown, Key: "/", Text: "/",
	})
	check(b.t, err)
	b.do(chromedp.KeyEvent(keys))
}

// sees waits until the visible text of what a selector matches holds a phrase.
func (b tab) sees(selector, phrase string) {
	b.t.Helper()
	b.awaitText(selector, fmt.Sprintf("show %q", phrase), func(text string) bool { return strings.Contains(text, phrase) })
}

// seesNo waits until it does not. With no phrase, the selector must match nothing with any text.
func (b tab) seesNo(selector, phrase string) {
	b.t.Helper()
	b.awaitText(selector, fmt.Sprintf("stop showing %q", phrase), func(text string) bool {
		return text == "" || !strings.Contains(text, phrase)
	})
}

func (b tab) awaitText(selector, what string, wanted func(string) bool) {
	b.t.Helper()
	const script = `[...document.querySelectorAll(%q)].filter(e => e.checkVisibility())
		.map(e => e.innerText ?? e.textContent).join(" ")`
	read := chromedp.Evaluate[string](fmt.Sprintf(script, selector))
	for deadline := time.Now().Add(patience); ; time.Sleep(25 * time.Millisecond) {
		text, err := chromedp.Run(b.ctx, read) // It fails while one page gives way to the next.
		if err == nil && wanted(strings.Join(strings.Fields(text), " ")) {
			return
		}
		if time.Now().After(deadline) {
			b.t.Fatalf("%s does not %s; it shows %q (%v)", selector, what, text, err)
		}
	}
}
