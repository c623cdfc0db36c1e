// Command controller runs the kind Note of kind.yaml: it keeps each Note's text in a
// file, and removes the file before the Note goes.
//
//	setpoint apply -f examples/controller/kind.yaml
//	mkdir notes; go run ./examples/controller notes &
//	setpoint apply -f examples/controller/note.yaml --wait
//
// It finds the server by SETPOINT_SERVER and SETPOINT_TOKEN. Run one at a time.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

const finalizer = "example.com/remove-file"

type spec struct {
	Text string `json:"text"`
}

type status struct {
	File       string      `json:"file,omitempty"`
	Conditions []condition `json:"conditions"`
}

type condition struct {
	Type               string `json:"type"`
	Status             string `json:"status"`
	Reason             string `json:"reason"`
	Message            string `json:"message,omitempty"`
	ObservedGeneration int64  `json:"observedGeneration"`
}

type controller struct {
	dir    string
	client *client.Client
	notes  *client.Informer
	queue  client.Queue[client.Key]
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: controller DIR")
	}
	if err := run(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func run(dir string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	api, err := client.New(os.Getenv("SETPOINT_SERVER"), os.Getenv("SETPOINT_TOKEN"))
	if err != nil {
		return err
	}
	defer func() { _ = api.Close() }()

	c := &controller{dir: dir, client: api, notes: client.NewInformer(api, &apiv1.Selector{Kind: "note.example.com"})}
	c.notes.OnChange(func(_, after *apiv1.Resource) {
		if after != nil { // The finalizer leaves nothing to do for one that has gone.
			c.queue.Add(client.KeyOf(after))
		}
	})
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return c.notes.Run(ctx) })
	if c.notes.WaitForSync(ctx) == nil {
		c.queue.Run(ctx, 4, c.work)
	}
	return group.Wait()
}

func (c *controller) work(ctx context.Context, key client.Key) error {
	err := c.reconcile(ctx, c.notes.Get(key))
	if errors.Is(err, client.ErrConflict) || errors.Is(err, client.ErrNotFound) {
		return nil // The informer will deliver the change, and queue the key again.
	} else if err != nil {
		log.Printf("note/%s: %v", key.Name, err)
	}
	return err
}

// reconcile takes one step. Each write to the Note queues its key again for the next step.
func (c *controller) reconcile(ctx context.Context, note *apiv1.Resource) error {
	meta := note.GetMetadata()
	// The file is named after the UID, so it is never that of an earlier Note with the same name.
	file := filepath.Join(c.dir, meta.GetUid()+".txt")
	others := slices.DeleteFunc(slices.Clone(meta.GetFinalizers()), func(f string) bool { return f == finalizer })
	hasFinalizer := len(others) < len(meta.GetFinalizers())
	switch deleting := meta.GetDeletionTimestamp() != nil; {
	case note == nil, deleting && !hasFinalizer, client.ConditionOf(note, "Synced").Reason == "ReconcilePaused":
		return nil
	case deleting:
		if err := os.Remove(file); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return c.setFinalizers(ctx, note, others)
	case !hasFinalizer:
		// Add the finalizer before the file exists, or a delete in between would leave the file behind.
		return c.setFinalizers(ctx, note, append(others, finalizer))
	}
	c.queue.AddAfter(client.KeyOf(note), time.Minute) // Changes to the file cause no event, so poll.
	problem := write(file, note)
	return errors.Join(c.report(ctx, note, file, problem), problem)
}

func write(file string, note *apiv1.Resource) error {
	var wanted spec
	if err := json.Unmarshal([]byte(note.GetSpec()), &wanted); err != nil {
		return err
	}
	if text, err := os.ReadFile(file); err == nil && string(text) == wanted.Text {
		return nil
	}
	return os.WriteFile(file, []byte(wanted.Text), 0o644)
}

// report may repeat itself: the same status makes no revision, and so no further pass.
func (c *controller) report(ctx context.Context, note *apiv1.Resource, file string, problem error) error {
	ready := condition{
		Type: "Ready", Status: "True", Reason: "Available", ObservedGeneration: note.GetMetadata().GetGeneration(),
	}
	if problem != nil {
		ready.Status = "False"
		ready.Reason = "Unavailable"
		ready.Message = problem.Error()
	}
	text, err := json.Marshal(status{File: file, Conditions: []condition{ready}})
	if err == nil {
		_, err = c.client.UpdateStatus(ctx, &apiv1.UpdateStatusRequest{Ref: client.RefOf(note), Status: string(text)})
	}
	return err
}

// setFinalizers sends the resourceVersion that it has read, since a merge patch replaces the whole list.
func (c *controller) setFinalizers(ctx context.Context, note *apiv1.Resource, finalizers []string) error {
	list, err := json.Marshal(finalizers)
	if err == nil {
		patch := fmt.Sprintf(`{"metadata":{"resourceVersion":%q,"finalizers":%s}}`,
			note.GetMetadata().GetResourceVersion(), list)
		_, err = c.client.Patch(ctx, &apiv1.PatchRequest{Ref: client.RefOf(note), Patch: patch})
	}
	return err
}
