package pod_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/internal/resource/pod"
)

func TestCheckNamesWhatCannotBeHonoured(t *testing.T) {
	const (
		image   = `"image":"i",`
		process = `"command":["c"],`
		files   = `{"name":"v","secret":{"secretName":"s"}}`
	)
	items := func(paths ...string) string {
		return `{"name":"v","configMap":{"name":"c","items":[{"key":"k","path":"` +
			strings.Join(paths, `"},{"key":"k","path":"`) + `"}]}}`
	}
	mount := func(subPath string) string {
		return image + `"volumeMounts":[{"name":"v","mountPath":"/v","subPath":"` + subPath + `"}],`
	}
	for _, c := range []struct{ container, volume, want string }{
		{image + `"resources":{"limits":{"cpu":0.5,"memory":"1Gi"},"requests":{"memory":129e6}},`, "", ""},
		{process + `"resources":{"requests":{"cpu":"100m"}},`, "", ""},
		{process + `"resources":{"limits":{"memory":"1Gi"}},`, "", "resources.limits: is only for an image"},
		{process + `"imagePullPolicy":"Never",`, "", "imagePullPolicy: is only for an image"},
		{image + `"resources":{"limits":{"cpu":1},"requests":{"cpu":"1001m"}},`, "", "requests.cpu: must not be more"},
		{image + `"resources":{"limits":{"memory":"1GB"}},`, "", "limits.memory: must be"},
		{image + `"resources":{"limits":{"memory":"1e999999999"}},`, "", "limits.memory: must be"},
		{image + `"resources":{"requests":{"cpu":-1}},`, "", "requests.cpu: must be"},
		{image + `"ports":[{"name":"web","containerPort":80,"hostPort":80}],"readinessProbe":{"httpGet":{"port":"web"}},`,
			"", ""},
		{image + `"readinessProbe":{"tcpSocket":{"port":"web"}},`, "", "tcpSocket.port: must be"},
		{image + `"readinessProbe":{"httpGet":{"port":65536}},`, "", "httpGet.port: must be"},
		{image + `"ports":[{"containerPort":80,"hostPort":8080}],`, "", "hostPort: must be the same"},
		{image + `"envFrom":[{"prefix":"A"}],`, "", "envFrom[0]: needs exactly one"},
		{image, `{"name":"v"}`, "volumes[0]: needs exactly one"},
		{process, `{"name":"v","persistentVolumeClaim":{"claimName":"c","readOnly":true}}`, "readOnly: is only for"},
		{image, items("a/b", "a/c", "./ab"), ""},
		{image, items("../a"), "items[0].path: must be a relative path"},
		{image, items("/a"), "items[0].path: must be a relative path"},
		{image, items("a/b", "a"), "items[1].path: overlaps"},
		{mount("a/b"), files, ""},
		{mount("a/../.."), files, "subPath: must be a relative path"},
		{mount("a"), `{"name":"v","emptyDir":{}}`, "subPath: is only for a configMap or secret"},
	} {
		spec, err := pod.ParseSpec(`{"containers":[{` + c.container + `"name":"main"}],"volumes":[` + c.volume + `]}`)
		if err != nil {
			t.Fatal(err)
		}
		if got := spec.Check(); !strings.Contains(fmt.Sprint(got), c.want) || (c.want == "") != (len(got) == 0) {
			t.Errorf("%s %s: got %v, want %q", c.container, c.volume, got, c.want)
		}
	}
}

func TestALimitStandsInForARequest(t *testing.T) {
	spec, err := pod.ParseSpec(`{"containers":[{"resources":{"limits":{"cpu":2,"memory":"1Ki"},"requests":{"cpu":0.25}}},
		{"resources":{"requests":{"memory":128974848}}}]}`)
	if want := (pod.Amount{MilliCPU: 250, MemoryBytes: 128975872}); err != nil || spec.Requested() != want {
		t.Errorf("got %v and %v, want %v", spec.Requested(), err, want)
	}
}
