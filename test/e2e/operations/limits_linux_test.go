package operations_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding/gzip"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/setpoint/setpoint/internal/testkit/stack"
	"github.com/setpoint/setpoint/internal/testkit/testbin"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/test/e2e"
)

// message is an encoded request, which many calls can send without making a copy each.
type message []byte

func encoded(t *testing.T, request proto.Message) message {
	t.Helper()
	m, err := proto.Marshal(request)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

// padded adds an unknown field of the given size.
func padded(m message, size int) message {
	return protowire.AppendBytes(protowire.AppendTag(slices.Clone(m), 1000, protowire.BytesType), make([]byte, size))
}

func (m message) send(ctx context.Context, conn *grpc.ClientConn, method string, options ...grpc.CallOption) error {
	return conn.Invoke(ctx, method, m, nil, append(options, grpc.ForceCodecV2(m))...)
}

func (m message) Marshal(any) (mem.BufferSlice, error) {
	return mem.BufferSlice{mem.SliceBuffer(m)}, nil
}
func (message) Unmarshal(mem.BufferSlice, any) error { return nil }
func (message) Name() string                         { return "proto" }

func TestTheServerRefusesInputPastEachLimitInLittleMemory(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	before := r.Revision()
	withSpec := func(spec string) message {
		return encoded(t, &apiv1.ApplyRequest{Resources: []*apiv1.Resource{{
			ApiVersion: "setpoint.dev/v1", Kind: "Provider", Metadata: &apiv1.Metadata{Name: "p"}, Spec: spec,
		}}})
	}
	nested := func(levels int) string {
		return `{"address":` + strings.Repeat("[", levels) + strings.Repeat("]", levels) + "}"
	}
	// Concatenated protobuf messages decode as one merged message.
	empty := encoded(t, &apiv1.ApplyRequest{Resources: []*apiv1.Resource{{}}})
	huge := padded(nil, 65*mebibyte)
	const apply = apiv1.ResourceService_Apply_FullMethodName
	for _, c := range []struct {
		name, method string
		request      message
		want         string
		options      []grpc.CallOption
	}{
		{name: "a large resource", method: apply, request: withSpec(nested(mebibyte)), want: "1 MiB"},
		{name: "a level too many", method: apply, request: withSpec(nested(64)), want: "64 levels"},
		{name: "half a million levels", method: apply, request: withSpec(nested(500_000)), want: "64 levels"},
		{name: "a number without end", method: apply, request: withSpec(`{"address":1e999999999}`), want: "400 digits"},
		{name: "a resource too many", method: apply, request: bytes.Repeat(empty, 10_001), want: "10,000"},
		{name: "ten million empty resources", method: apply, request: bytes.Repeat(empty, 10_000_000), want: "10,000"},
		{name: "an apply just too large", method: apply, request: padded(empty, 32*mebibyte), want: "32 MiB"},
		{name: "a huge apply", method: apply, request: huge, want: "32 MiB"},
		{name: "a huge read", method: apiv1.ResourceService_Get_FullMethodName, request: huge, want: "32 MiB"},
		{name: "a huge watch", method: apiv1.ResourceService_Watch_FullMethodName, request: huge, want: "32 MiB"},
		{
			name: "a huge apply that is small when compressed", method: apply, request: huge, want: "32 MiB",
			options: []grpc.CallOption{grpc.UseCompressor(gzip.Name)},
		},
		{
			name: "a page too long", method: apiv1.ResourceService_List_FullMethodName,
			request: encoded(t, &apiv1.ListRequest{PageSize: 1001}), want: "1,000",
		},
	} {
		err := c.request.send(t.Context(), r.admin, c.method, c.options...)
		if reason := reasonOf(err); reason != "LIMIT_EXCEEDED" && reason != "INVALID" ||
			!strings.Contains(status.Convert(err).Message(), c.want) {
			t.Errorf("%s: got %v, want a refusal that names %s", c.name, err, c.want)
		}
		r.peakUnder(400*mebibyte, "after "+c.name)
	}
	r.Equal("the reason for a huge call with a wrong token",
		reasonOf(huge.send(t.Context(), r.dial("not-the-token"), apply)), "UNAUTHENTICATED")
	r.Equal("the latest revision", r.Revision(), before)

	_, err := r.api.Apply(t.Context(), secretOf("packed", strings.Repeat("x", 200_000)), grpc.UseCompressor(gzip.Name))
	r.Must(err)
	r.Equal("a value that was sent compressed", r.Get("secret/packed").GetStringData()["value"],
		strings.Repeat("x", 200_000))
}

func TestTheCLIRefusesInputPastEachLimitUnderAMemoryCap(t *testing.T) {
	t.Parallel()
	binary := testbin.Setpoint(t)
	const (
		head     = "apiVersion: sim.setpoint.dev/v1\nkind: Widget\nmetadata: {name: a}\nspec:\n"
		jsonHead = `{"apiVersion":"sim.setpoint.dev/v1","kind":"Widget","metadata":{"name":"a"},"spec":{"a":`
	)
	numbered := func(count int, format string) string {
		var b strings.Builder
		for i := range count {
			fmt.Fprintf(&b, format, i+1, i)
		}
		return b.String()
	}
	named := "{apiVersion: v1, kind: Secret, metadata: {name: s%[1]d}"
	for _, c := range []struct{ name, text, want string }{
		{"aliases of aliases", head + "  a0: &a0 [x]\n" + numbered(40, "  a%[1]d: &a%[1]d [*a%[2]d, *a%[2]d, *a%[2]d]\n"),
			"aliases are expanded"},
		{"merges of merges", head + "  a0: &a0 {x: 1}\n" + numbered(40,
			"  a%[1]d: &a%[1]d {<<: [*a%[2]d, *a%[2]d, *a%[2]d]}\n"), "aliases are expanded"},
		{"an alias in each resource",
			"- &v " + strings.Repeat("x", 900_000) + "\n" + numbered(5000, "- "+named+", stringData: {k: *v}}\n"), "32 MiB"},
		{"an alias of itself", head + "  a: &a [*a]\n", "contains itself"},
		{"deep YAML", head + "  a: " + strings.Repeat("[", 1_000_000), "64 levels"},
		{"deep JSON", jsonHead + strings.Repeat("[", 1_000_000) + strings.Repeat("]", 1_000_000) + "}}", "64 levels"},
		{"a long value", head + "  a: " + strings.Repeat("x", 8*mebibyte), "1 MiB"},
		{"ten million values in YAML", head + "  a: [" + strings.Repeat("0,", 10_000_000) + "0]", "values"},
		{"ten million values in JSON", jsonHead + "[" + strings.Repeat("0,", 10_000_000) + "0]}}", "values"},
		{"a resource too many", numbered(10_001, "--- "+named+"}\n"), "10,000 resources"},
		{"an apply too large",
			numbered(34, "--- "+named+", stringData: {k: "+strings.Repeat("x", 1_000_000)+"}}\n"), "32 MiB"},
	} {
		file := filepath.Join(t.TempDir(), "input.yaml")
		if err := os.WriteFile(file, []byte(c.text), 0o600); err != nil {
			t.Fatal(err)
		}
		refusedUnderACap(t, binary, c.name, file, c.want)
	}
	refusedUnderACap(t, binary, "a file without end", "/dev/zero", "128 MiB")
}

// refusedUnderACap applies a file with 768 MiB of memory. The input is refused before any server is called.
func refusedUnderACap(t *testing.T, binary, name, file, want string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), e2e.Patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, "sh", "-c", `ulimit -d 786432 && exec "$0" apply -f "$1"`, binary, file)
	cmd.Env = append(stack.Environ(), fmt.Sprintf("SETPOINT_SERVER=127.0.0.1:%d", stack.FreePort()),
		"SETPOINT_TOKEN=unused", "GOMAXPROCS=2")
	out, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != 1 || !strings.Contains(string(out), want) {
		t.Errorf("%s: %v, want a refusal that mentions %q:\n%s", name, cmd.ProcessState, want, out[:min(len(out), 300)])
	}
}
