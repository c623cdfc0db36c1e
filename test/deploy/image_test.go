//go:build k8s

package deploy

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/fstest"
)

// images returns the values that name the images, once the cluster can run Setpoint's.
func (s *shell) images(t *testing.T, name string) (values []string) {
	var held []string
	loader := os.Getenv("IMAGE_LOADER")
	if os.Getenv("CONTAINERD_ADDRESS") != "" && loader == "" {
		loader = "ctr --namespace k8s.io images import -"
		held = strings.Fields(s.run(t, "ctr", "--namespace", "k8s.io", "images", "list", "--quiet"))
	}
	image := os.Getenv("SETPOINT_IMAGE")
	if image == "" {
		if loader == "" {
			t.Fatal("the cluster needs Setpoint's image: set SETPOINT_IMAGE to one that it can pull, " +
				"or IMAGE_LOADER to a command that loads an image archive from its input")
		}
		image = "localhost/setpoint:" + name
		_, err := s.try(pack(t, filepath.Join(s.checkout, "bin", "image"), image), "sh", "-c", loader)
		check(t, err)
	}
	values = []string{"image=" + image}
	for _, server := range []string{"postgres", "nats"} {
		if other := substitute(server, held); other != "" {
			values = append(values, server+".image="+other)
		}
	}
	return values
}

// pack returns an archive of what the Dockerfile's target prebuilt makes, since a cluster
// need not have an engine that builds beside it.
func pack(t *testing.T, root, image string) io.Reader {
	var layer, archive bytes.Buffer
	files := tar.NewWriter(&layer)
	check(t, files.AddFS(os.DirFS(root)))
	check(t, files.Close())
	config := fmt.Sprintf(`{"architecture": %q, "os": "linux", "rootfs": {"type": "layers", "diff_ids": ["sha256:%x"]},
		"config": {"Entrypoint": ["/usr/local/bin/setpoint"], "User": "65532:65532", "Env": ["PATH=/usr/local/bin"]}}`,
		runtime.GOARCH, sha256.Sum256(layer.Bytes()))
	parts := tar.NewWriter(&archive)
	check(t, parts.AddFS(fstest.MapFS{
		"manifest.json": {
			Mode: 0o644, Data: fmt.Appendf(nil, `[{"Config": "config.json", "RepoTags": [%q], "Layers": ["layer.tar"]}]`, image),
		},
		"config.json": {Mode: 0o644, Data: []byte(config)},
		"layer.tar":   {Mode: 0o644, Data: layer.Bytes()},
	}))
	check(t, parts.Close())
	return &archive
}
