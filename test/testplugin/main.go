// Command testplugin is a Terraform provider of protocol 6, named yard, for the tests of the bridge.
//
// Its external resources are JSON files in the folder that its endpoint names. It has two families of types. Crates
// (yard_crate and yard_tool_shed) refuse a name that is taken, and have nested and sensitive attributes. Notices
// overwrite a name that is taken, and differ in how they can be looked up: yard_flyer not at all, yard_board by an
// import, yard_poster by a data source, and yard_sign by its resource identity. yard_ticket needs its stored resource
// identity.
//
// The data source yard_label reads a file, and yard_site takes no arguments. Signs can be listed, and tickets only for
// a given paper.
//
// Tests control the plugin through other files in that folder:
//   - While "hold" exists, a create does not return.
//   - While "hold-NAME" exists, the notice of that name is not written.
//   - While "blind" exists, no notice can be read.
//   - "fail" says how the next write fails.
//   - When "session" changes, the running processes can no longer read crates, as if their login had expired.
//
// The plugin appends a line to "journal" for each start, each write, and each validation and plan of a crate. With
// YARD_SCHEMA=1 it acts as a newer release, whose schemas have a higher version, and with YARD_TYPES=none it has only
// data sources.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

func main() {
	err := providerserver.Serve(context.Background(), func() provider.Provider { return &yardProvider{} },
		providerserver.ServeOpts{Address: "example.com/test/yard"})
	if err != nil {
		log.Fatal(err)
	}
}

type yardProvider struct {
	Endpoint string       `tfsdk:"endpoint"`
	Zone     types.String `tfsdk:"zone"`
	Token    types.String `tfsdk:"token"`
	APIKey   types.String `tfsdk:"api_key"`
	Retries  types.Int64  `tfsdk:"retries"`

	// session is the one that the process has logged in to.
	session string
}

func (*yardProvider) Metadata(_ context.Context, _ provider.MetadataRequest, response *provider.MetadataResponse) {
	response.TypeName = "yard"
}

func (*yardProvider) Schema(_ context.Context, _ provider.SchemaRequest, response *provider.SchemaResponse) {
	response.Schema.Attributes = map[string]schema.Attribute{
		"endpoint": schema.StringAttribute{Required: true},
		"zone":     schema.StringAttribute{Optional: true},
		"token":    schema.StringAttribute{Optional: true, Sensitive: true},
		"api_key":  schema.StringAttribute{Optional: true},
		"retries":  schema.Int64Attribute{Optional: true},
	}
}

func (y *yardProvider) Configure(
	ctx context.Context, request provider.ConfigureRequest, response *provider.ConfigureResponse,
) {
	response.Diagnostics.Append(request.Config.Get(ctx, y)...)
	if strings.HasPrefix(y.Token.ValueString(), "wrong") {
		response.Diagnostics.AddError("Refused", "the token "+y.Token.ValueString()+" is not known")
		return
	}
	if strings.HasPrefix(y.APIKey.ValueString(), "wrong") {
		response.Diagnostics.AddError("Refused", "the key "+y.APIKey.ValueString()+" is not known")
		return
	}
	y.session = y.currentSession()
	y.journal("key %s", y.APIKey.ValueString())
	variables := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.Contains(v, "\n") })
	y.journal("start %d %s", os.Getpid(), strings.Join(variables, " "))
}

func (y *yardProvider) Resources(context.Context) []func() resource.Resource {
	if os.Getenv("YARD_TYPES") == "none" {
		return nil
	}
	return []func() resource.Resource{
		func() resource.Resource { return &crateResource{y, "yard_crate"} },
		func() resource.Resource { return &crateResource{y, "yard_tool_shed"} },
		func() resource.Resource { return &noticeResource{y, "flyer", ""} },
		func() resource.Resource { return importableNotice{&noticeResource{y, "board", ""}} },
		func() resource.Resource { return importableNotice{&noticeResource{y, "poster", "poster/"}} },
		func() resource.Resource {
			return identifiedNotice{importableNotice{&noticeResource{y, "sign", "sign/"}}}
		},
		func() resource.Resource { return ticketResource{&noticeResource{y, "ticket", ""}} },
	}
}

func (y *yardProvider) DataSources(context.Context) []func() datasource.DataSource {
	return []func() datasource.DataSource{
		func() datasource.DataSource { return noticeDataSource{&noticeResource{y, "poster", "poster/"}} },
		func() datasource.DataSource { return labelDataSource{y} },
		func() datasource.DataSource { return siteDataSource{y} },
	}
}

func (y *yardProvider) file(name string) string { return filepath.Join(y.Endpoint, name) }

func (y *yardProvider) journal(format string, args ...any) {
	f, err := os.OpenFile(y.file("journal"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		panic(err)
	}
	defer func() { _ = f.Close() }()
	if _, err := fmt.Fprintf(f, format+"\n", args...); err != nil {
		panic(err)
	}
}

// nextFailure returns the failure to inject into this write, or "". Every failure but "refuse" is injected only once.
func (y *yardProvider) nextFailure() string {
	how, _ := os.ReadFile(y.file("fail"))
	if len(how) > 0 && string(how) != "refuse" {
		_ = os.Remove(y.file("fail"))
	}
	return string(how)
}

func (y *yardProvider) currentSession() string {
	session, _ := os.ReadFile(y.file("session"))
	return string(session)
}

// waitWhileExists blocks until the named file no longer exists or ctx ends.
func (y *yardProvider) waitWhileExists(ctx context.Context, name string) {
	for _, err := os.Stat(y.file(name)); err == nil && ctx.Err() == nil; _, err = os.Stat(y.file(name)) {
		time.Sleep(20 * time.Millisecond)
	}
}

// writeAtomically replaces a file so that a test never reads half of it.
func writeAtomically(path string, text []byte) {
	if err := errors.Join(os.WriteFile(path+".new", text, 0o600), os.Rename(path+".new", path)); err != nil {
		panic(err)
	}
}
