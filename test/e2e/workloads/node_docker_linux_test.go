//go:build docker

package workloads_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/moby/moby/api/types/container"
	docker "github.com/moby/moby/client"

	"github.com/setpoint/setpoint/internal/testkit/stack"
	"github.com/setpoint/setpoint/test/e2e"
)

// imageProgram is all that the test's image holds.
const imageProgram = `package main

import ("bytes"; "fmt"; "net"; "os"; "os/signal"; "syscall")

func main() {
	switch os.Args[1] {
	case "fail":
		fmt.Fprintln(os.Stderr, "failing")
		os.Exit(4)
	case "exists":
		if _, err := os.Stat(os.Args[2]); err != nil { os.Exit(1) }
	case "cat":
		for _, name := range os.Args[2:] {
			text, err := os.ReadFile(name)
			fmt.Println(string(text), err, os.WriteFile(name, nil, 0o644) != nil)
		}
		fmt.Println(os.WriteFile("/scratch/file", nil, 0o644))
	case "grow":
		for all := [][]byte{}; len(all) < 256; all = append(all, bytes.Repeat([]byte{1}, 1<<20)) {}
	case "serve":
		stop := make(chan os.Signal, 1)
		signal.Notify(stop, syscall.SIGTERM)
		fmt.Println("hello", os.Getenv("KEY")+os.Getenv("AGENTS_OWN"))
		listener, _ := net.Listen("tcp", os.Getenv("LISTEN"))
		<-stop
		listener.Close()
		os.WriteFile("/data/farewell", nil, 0o644)
	}
}`

// serveImage runs a registry on loopback that has one image, and returns that image's name.
func serveImage(sp *e2e.Setpoint) string {
	dir := sp.T.TempDir()
	sp.Must(os.WriteFile(filepath.Join(dir, "main.go"), []byte(imageProgram), 0o600))
	build := exec.Command("go", "build", "-ldflags=-s", "-o", "program", "main.go")
	build.Dir = dir
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	build.Stderr = sp.T.Output()
	sp.Must(build.Run())
	program, err := os.ReadFile(filepath.Join(dir, "program"))
	sp.Must(err)
	var plain, packed bytes.Buffer
	archive := tar.NewWriter(&plain)
	packer := gzip.NewWriter(&packed)
	sp.Must(archive.WriteHeader(&tar.Header{Name: "program", Mode: 0o755, Size: int64(len(program))}))
	_, err = archive.Write(program)
	sp.Must(errors.Join(err, archive.Close()))
	_, err = packer.Write(plain.Bytes())
	sp.Must(errors.Join(err, packer.Close()))

	const media = "application/vnd.docker."
	digest := func(blob []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(blob)) }
	describe := func(kind string, blob []byte) string {
		return fmt.Sprintf(`{"mediaType":%q,"size":%d,"digest":%q}`, media+kind, len(blob), digest(blob))
	}
	config := fmt.Appendf(nil, `{"architecture":%q,"os":"linux","config":{"Entrypoint":["/program"],"User":"999"},`+
		`"rootfs":{"type":"layers","diff_ids":[%q]}}`,
		runtime.GOARCH, digest(plain.Bytes()))
	manifest := fmt.Appendf(nil,
		`{"schemaVersion":2,"mediaType":"%sdistribution.manifest.v2+json","config":%s,"layers":[%s]}`,
		media, describe("container.image.v1+json", config), describe("image.rootfs.diff.tar.gzip", packed.Bytes()))
	paths := map[string][]byte{
		"/v2/": {}, "/v2/program/manifests/test": manifest, "/v2/program/manifests/" + digest(manifest): manifest,
		"/v2/program/blobs/" + digest(config): config, "/v2/program/blobs/" + digest(packed.Bytes()): packed.Bytes(),
	}
	registry := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		blob, ok := paths[r.URL.Path]
		if !ok {
			http.NotFound(out, r)
			return
		}
		out.Header().Set("Content-Type", media+"distribution.manifest.v2+json")
		out.Header().Set("Docker-Content-Digest", digest(blob))
		out.Header().Set("Content-Length", fmt.Sprint(len(blob)))
		_, _ = out.Write(blob)
	}))
	sp.T.Cleanup(registry.Close)
	return registry.Listener.Addr().String() + "/program:test"
}

func TestDockerRunsImages(t *testing.T) {
	host := os.Getenv("DOCKER_HOST")
	if host == "" {
		t.Fatal("set DOCKER_HOST to an engine on this machine, such as unix:///var/run/docker.sock")
	}
	engine, err := docker.New(docker.WithHost(host))
	if err != nil {
		t.Fatal(err)
	}
	var image string
	containers := func() []container.Summary {
		list, err := engine.ContainerList(context.Background(),
			docker.ContainerListOptions{All: true, Filters: docker.Filters{}.Add("ancestor", image)})
		if err != nil {
			t.Error(err)
		}
		return list.Items
	}
	t.Cleanup(func() {
		if left := containers(); len(left) > 0 {
			t.Errorf("containers have outlived the stack: %v", left)
		}
		_, _ = engine.ImageRemove(context.Background(), image, docker.ImageRemoveOptions{})
		_ = engine.Close()
	})
	h := newAgentHost(t, "--docker-host="+host)
	image = serveImage(h.Setpoint)
	port := stack.FreePort()
	volume := filepath.Join(h.NodeDir("one"), "volumes", "default", "data")

	h.Apply("{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: sesame}}")
	h.Apply(h.manifest("served", fmt.Sprintf(
		`image: %q, args: [serve], volumeMounts: [{name: data, mountPath: /data}], readinessProbe: {tcpSocket: {port: %d}},
      env: [{name: LISTEN, value: "127.0.0.1:%[2]d"},
        {name: KEY, valueFrom: {secretKeyRef: {name: login, key: password}}}]`, image, port),
		"volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]"))
	probed := func(name, path string) string {
		return h.manifest(name, fmt.Sprintf(`image: %q, args: [serve], env: [{name: LISTEN, value: "127.0.0.1:0"}],
      readinessProbe: {exec: {command: [/program, exists, %s]}, timeoutSeconds: 60}`, image, path))
	}
	h.Apply(probed("sound", "/program") + probed("unsound", "/nothing") +
		h.manifest("failed", fmt.Sprintf("image: %q, args: [fail]", image), "restartPolicy: Never") +
		h.manifest("wrong", fmt.Sprintf(`image: %q, command: ["/$(KEY)"],
    env: [{name: KEY, valueFrom: {secretKeyRef: {name: login, key: password}}}]`, image)) +
		h.manifest("unpulled", fmt.Sprintf("image: %q", strings.Replace(image, "program", "absent", 1))))
	h.awaitReady("served")
	h.awaitReady("sound")
	h.awaitStatus("unsound", "exited with code 1", `"ready":false`)
	h.awaitStatus("failed", `"phase":"Failed"`, `"exitCode":4`)
	h.Equal("the log of a container that has gone", h.Run("logs", "failed"), "failing\n")
	h.awaitStatus("wrong", "CrashLoopBackOff", "could not start", "/[redacted]")
	h.awaitStatus("unpulled", "ImagePullBackOff", "absent")
	h.Run("delete", "pod/sound", "pod/unsound", "pod/failed", "pod/wrong", "pod/unpulled")
	h.Eventually("the log", "hello sesame\n", func() string { return h.Run("logs", "served") })

	first := h.status("served").ContainerStatuses[0].ContainerID
	h.agent.Kill()
	h.startAgent("--docker-host=" + host)
	h.settle()
	if now := containers(); len(now) != 1 || now[0].ID != first {
		t.Errorf("after the agent's crash, the containers are %v, and not just %s", now, first)
	}
	_, err = engine.ContainerKill(t.Context(), first, docker.ContainerKillOptions{})
	h.Must(err)
	h.awaitStatus("served", `"restartCount":1`, `"ready":true`)
	h.Eventually("the log", "hello sesame\nhello sesame\n", func() string { return h.Run("logs", "served") })
	h.Run("delete", "pod/served")
	_, err = os.Stat(filepath.Join(volume, "farewell"))
	h.Must(err)
	h.Equal("the number of containers", fmt.Sprint(len(containers())), "0")
	checkFilesAndLimits(h, engine, image)
	h.Apply(probed("last", "/program"), "--wait")
}

func checkFilesAndLimits(h *agentHost, engine *docker.Client, image string) {
	h.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {a: one, b: two}}")
	h.Apply(h.manifest("files", fmt.Sprintf(`image: %q, args: [cat, /keys/password, /etc/b.conf], volumeMounts: [
      {name: keys, mountPath: /keys}, {name: scratch, mountPath: /scratch},
      {name: config, mountPath: /etc/b.conf, subPath: b}]`, image), "restartPolicy: Never",
		`volumes: [{name: keys, secret: {secretName: login}}, {name: scratch, emptyDir: {}},
    {name: config, configMap: {name: settings, defaultMode: 0666}}]`))
	h.Apply(h.manifest("greedy", fmt.Sprintf("image: %q, args: [grow], resources: {limits: {memory: 32Mi}}", image),
		"restartPolicy: Never"))
	h.Apply(h.manifest("throttled", fmt.Sprintf(`image: %q, args: [serve], env: [{name: LISTEN, value: "127.0.0.1:0"}],
      imagePullPolicy: Always, resources: {limits: {cpu: 250m}}`, image)))
	h.awaitStatus("files", `"phase":"Succeeded"`)
	h.Equal("what it could read and write", h.Run("logs", "files"), "sesame <nil> true\ntwo <nil> true\n<nil>\n")
	h.awaitStatus("greedy", `"phase":"Failed"`, `"exitCode":137`)
	h.awaitReady("throttled")
	found, err := engine.ContainerInspect(h.T.Context(), h.status("throttled").ContainerStatuses[0].ContainerID,
		docker.ContainerInspectOptions{})
	h.Must(err)
	h.Equal("its CPU quota", fmt.Sprint(found.Container.HostConfig.CPUQuota), "25000")

	// The engine has an image with this tag, and the registry has none.
	local := strings.Replace(image, ":test", ":local", 1)
	_, err = engine.ImageTag(h.T.Context(), docker.ImageTagOptions{Source: image, Target: local})
	h.Must(err)
	defer func() { _, _ = engine.ImageRemove(h.T.Context(), local, docker.ImageRemoveOptions{}) }()
	pulling := func(name, image, policy string) string {
		return h.manifest(name, fmt.Sprintf("image: %q, args: [exists, /], imagePullPolicy: %s", image, policy),
			"restartPolicy: Never")
	}
	h.Apply(pulling("always", local, "Always") + pulling("present", local, "Never") +
		pulling("lacking", local+"-too", "Never"))
	h.awaitStatus("always", "ImagePullBackOff")
	h.awaitStatus("present", `"phase":"Succeeded"`)
	h.awaitStatus("lacking", "imagePullPolicy is Never")
	h.Run("delete", "pods", "--all")
}
