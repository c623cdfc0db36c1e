package web

import (
	"cmp"
	"embed"
	"fmt"
	"html/template"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/setpoint/setpoint/internal/present/human"
	"github.com/setpoint/setpoint/internal/present/listdiff"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

//go:embed templates
var templateFiles embed.FS

type templates struct{ all *template.Template }

func newTemplates(static assets) templates {
	return templates{template.Must(template.New("").Funcs(template.FuncMap{
		"asset":       static.url,
		"age":         func(t time.Time) string { return human.Age(time.Since(t)) },
		"timestamp":   func(t time.Time) string { return t.UTC().Format(time.RFC3339) },
		"span":        human.Span,
		"approximate": approximate,
		"seconds":     func(s float64) string { return human.Age(time.Duration(s * float64(time.Second))) },
		"percent":     func(p float64) string { return strconv.FormatFloat(p, 'f', 2, 64) + "%" },
		"number":      number,
		"duration":    human.Age,
		"clip":        human.Clip,
		"brief":       human.Brief,
		"phrases":     phrases,
		"listdiff":    listdiff.Of,
	}).ParseFS(templateFiles, "templates/*.html"))}
}

func (t templates) render(name string, data content) (template.HTML, error) {
	var b strings.Builder
	err := t.all.ExecuteTemplate(&b, name, data)
	return template.HTML(b.String()), err
}

// frame is what surrounds a page's content.
type frame struct {
	Status int
	// Viewer is nil where that is not known.
	Viewer             *apiv1.GetCallerResponse
	Section, CSRFToken string
	Notice             string
	// KnowsSession is true if CSRFToken reflects the browser's cookie, and so is empty only if there is none.
	KnowsSession bool
	// Live tells the script to keep the content up to date.
	Live bool

	Content content
	Main    template.HTML
}

func (f frame) Title() string { return f.Content.Title() }

// Access describes the viewer's roles and their namespaces.
func (f frame) Access() string {
	var roles []string
	for _, grant := range f.Viewer.GetGrants() {
		role := strings.ToLower(strings.TrimPrefix(grant.GetRole().String(), "ROLE_"))
		if namespaces := strings.Join(grant.GetNamespaces(), ", "); namespaces != "" && namespaces != "*" {
			role += " in " + namespaces
		}
		if !slices.Contains(roles, role) {
			roles = append(roles, role)
		}
	}
	return cmp.Or(strings.Join(roles, "; "), "no role")
}

// send renders the whole page before it writes anything.
func (s *server) send(w http.ResponseWriter, f frame, name string, shown content) {
	var whole template.HTML
	main, err := s.templates.render(name, shown)
	f.Content = shown
	f.Main = main
	if err == nil {
		whole, err = s.templates.render("frame", f)
	}
	if err != nil {
		s.Log.Error("cannot render a page", "error", err)
		http.Error(w, "The console cannot render this page; its log says why.", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(f.Status)
	_, _ = io.WriteString(w, string(whole)) // The browser has left.
}

// approximate formats a duration that is accurate to about 10%.
func approximate(d time.Duration) string {
	switch {
	case d < time.Second:
		return fmt.Sprintf("%dms", d.Round(time.Millisecond).Milliseconds())
	case d < 10*time.Second:
		return fmt.Sprintf("%.1fs", d.Seconds())
	default:
		return human.Age(d)
	}
}

// number groups the digits of a count in threes.
func number(n int64) string { return message.NewPrinter(language.English).Sprint(n) }

// phrase is a part of a message.
type phrase struct {
	Text      string
	IsCommand bool
}

// quotedCommand is a command that a message suggests.
var quotedCommand = regexp.MustCompile("`setpoint [^`]+`" + `|"setpoint [^"]+"`)

// phrases splits a message at its commands, and drops their quotes.
func phrases(text string) (all []phrase) {
	done := 0
	for _, at := range quotedCommand.FindAllStringIndex(text, -1) {
		all = append(all, phrase{Text: text[done:at[0]]}, phrase{text[at[0]+1 : at[1]-1], true})
		done = at[1]
	}
	return append(all, phrase{Text: text[done:]})
}
