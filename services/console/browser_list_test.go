//go:build browser

package console_test

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp/kb"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

func TestBrowserPagesAndSearchesTheList(t *testing.T) {
	p := newPlane(t)
	// The last page is full, and a further kind follows it without a match.
	all := []*apiv1.Resource{widget("app", `{}`), resource("v1", "Secret", "app", "")}
	for i := range 150 {
		all = append(all, resource("v1", "Secret", fmt.Sprintf("key-%03d", i), ""))
	}
	p.apply(all...)
	b := p.adminTab("/resources?q=key-")
	b.sees("#matches", "1–50 of 150 matches")
	b.seesNo("#previous", "")
	b.click("#next")
	b.sees("#matches", "51–100 of 150")
	b.click("#next")
	b.sees("#matches", "101–150 of 150")
	b.seesNo("#next", "")
	b.click("#previous")
	b.sees("#results tbody tr:first-child", "key-050")
	b.click("#previous")
	b.sees("#matches", "1–50 of 150")

	b.visit(p.url + "/resources")
	b.search("Widget/app" + kb.Enter)
	b.sees("#results tbody tr:only-child", "app widget")

	b.visit(p.url + "/resources?condition=Redy%3DFalse")
	b.sees(".refusal", "did you mean Ready=False?")
	b.visit(p.url + "/resources?condition=Synced%3DReconcileErorr")
	b.sees(".refusal", "did you mean Synced=ReconcileError?")
	b.visit(p.url + "/resources?condition=synced%3Dmissing")
	b.sees("#results", "No resource matches")
}

func TestBrowserShowsTheFilterOfItsRowsAfterBack(t *testing.T) {
	p := newPlane(t)
	b := p.adminTab("/resources")
	b.search("compose" + kb.Enter)
	b.sees("#results tbody tr:only-child", "compose")
	b.sees("#connection", "Live")
	b.eval(`document.querySelector("#filters [name=kind]").value = "supporting-kinds"`)
	b.search("sim" + kb.Enter)
	b.sees("#results tbody tr:only-child", "sim")

	b.eval(`history.back(), ""`)
	b.sees("#results tbody tr:only-child", "compose")
	b.sees("#connection", "Live")
	if got := b.eval(`[...new FormData(document.querySelector("#filters"))].join()`); got != "q,compose" {
		t.Errorf("over the rows of q=compose, the boxes hold %s", got)
	}
}
