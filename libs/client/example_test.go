package client_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// Apply a resource, and wait until the edit is live.
func Example() {
	c, err := client.New(os.Getenv("SETPOINT_SERVER"), os.Getenv("SETPOINT_TOKEN"))
	if err != nil {
		fmt.Println(err)
		return
	}
	defer func() { _ = c.Close() }()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()

	applied, err := c.Apply(ctx, &apiv1.ApplyRequest{Resources: []*apiv1.Resource{{
		ApiVersion: "sim.setpoint.dev/v1",
		Kind:       "Widget",
		Metadata:   &apiv1.Metadata{Name: "example"},
		Spec:       `{"forProvider": {"data": {"colour": "blue"}}}`,
	}}})
	if refusal, ok := errors.AsType[*client.Error](err); ok {
		for _, v := range refusal.Violations {
			fmt.Println(v.Field, v.Description)
		}
	}
	if err == nil {
		err = c.Wait(ctx, []*apiv1.Resource{applied.GetResults()[0].GetResource()}, client.UntilCondition("Ready", "True"))
	}
	fmt.Println(err)
}

// List, and then watch from the list's cursor, so that no change is missed.
func ExampleClient_Watch() {
	c, err := client.New(os.Getenv("SETPOINT_SERVER"), os.Getenv("SETPOINT_TOKEN"))
	if err != nil {
		fmt.Println(err)
		return
	}
	defer func() { _ = c.Close() }()
	ctx := context.Background()
	request := &apiv1.WatchRequest{Selector: &apiv1.Selector{Kind: "widget"}}

	for page, err := range c.Pages(ctx, request.GetSelector()) {
		if err != nil {
			fmt.Println(err)
			return
		}
		request.Cursor = page.GetCursor()
		for _, r := range page.GetResources() {
			fmt.Println(r.GetMetadata().GetName(), client.IsReady(r))
		}
	}
	for response, err := range c.Watch(ctx, request) {
		if err != nil {
			fmt.Println(err) // After client.ErrCursorExpired, list again.
			return
		}
		for _, change := range response.GetChanges() {
			fmt.Println(change.GetType(), change.GetResource().GetMetadata().GetName())
		}
	}
}
