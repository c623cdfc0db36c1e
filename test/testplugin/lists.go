package main

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/list"
	"github.com/hashicorp/terraform-plugin-framework/list/schema"
	"github.com/hashicorp/terraform-plugin-framework/path"
)

func (y *yardProvider) ListResources(ctx context.Context) []func() list.ListResource {
	if len(y.Resources(ctx)) == 0 {
		return nil
	}
	return []func() list.ListResource{
		func() list.ListResource { return noticeList{&noticeResource{y, "sign", "sign/"}} },
		func() list.ListResource { return noticeList{&noticeResource{y, "ticket", ""}} },
	}
}

// noticeList lists a type of notices. While the file "blind" exists, it fails after the first.
type noticeList struct{ *noticeResource }

func (n noticeList) ListResourceConfigSchema(
	_ context.Context, _ list.ListResourceSchemaRequest, response *list.ListResourceSchemaResponse,
) {
	needsPaper := n.kind == "ticket"
	response.Schema.Attributes = map[string]schema.Attribute{
		"paper": schema.StringAttribute{Required: needsPaper, Optional: !needsPaper},
	}
}

func (n noticeList) List(ctx context.Context, request list.ListRequest, stream *list.ListResultsStream) {
	files, _ := filepath.Glob(n.path("*"))
	stream.Results = func(yield func(list.ListResult) bool) {
		for i, file := range files {
			result := request.NewListResult(ctx)
			result.DisplayName = strings.TrimSuffix(strings.TrimPrefix(filepath.Base(file), n.kind+"-"), ".json")
			result.Diagnostics = result.Identity.SetAttribute(ctx, path.Root("name"), result.DisplayName)
			if _, err := os.Stat(n.file("blind")); err == nil && i > 0 {
				result.Diagnostics.AddError("List failed", "it is too dark to read")
			}
			if !yield(result) {
				return
			}
		}
	}
}
