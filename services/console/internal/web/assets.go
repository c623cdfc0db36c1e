package web

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
)

//go:embed static
var staticFiles embed.FS

// assets has a digest of each static file, by its name.
type assets map[string]string

func newAssets() assets {
	a := assets{}
	entries, _ := staticFiles.ReadDir("static") // What is embedded can be read.
	for _, entry := range entries {
		text, _ := staticFiles.ReadFile("static/" + entry.Name())
		a[entry.Name()] = fmt.Sprintf("%.6x", sha256.Sum256(text))
	}
	return a
}

func (a assets) url(name string) string { return "/static/" + name + "?v=" + a[name] }

func (a assets) serve(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("file")
	digest, known := a[name]
	if !known {
		http.NotFound(w, r)
		return
	}
	// During an upgrade, a page may come from a replica of another version.
	if r.URL.Query().Get("v") == digest {
		w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	http.ServeFileFS(w, r, staticFiles, "static/"+name)
}
