package main

import (
	"context"
	"fmt"

	xpv2 "github.com/crossplane/crossplane/apis/v2/core/v2"
	corev1 "k8s.io/api/core/v1"
)

// verify fails unless the work that was timed was done.
func (b *bench) verify(ctx context.Context) error {
	var stored WidgetList
	if err := b.admin.get(ctx, widgetAPI+"/widgets", &stored); err != nil {
		return fmt.Errorf("list the Widgets: %w", err)
	}
	if len(stored.Items) != b.created {
		return fmt.Errorf("the API server holds %d Widgets, not %d", len(stored.Items), b.created)
	}
	names := make([]string, len(stored.Items))
	for i := range stored.Items {
		w := &stored.Items[i]
		names[i] = w.externalName()
		if w.GetCondition(xpv2.TypeReady).Status != corev1.ConditionTrue {
			return fmt.Errorf("%s is not Ready", names[i])
		}
	}
	if b.loop == loopLean {
		progress("all %d Widgets have their status", b.created)
		return nil
	}
	writes, err := readJournal(b.path(journalFile))
	if err != nil {
		return err
	}
	if err := createdOnce(names, writes); err != nil {
		return err
	}
	progress("the external system's journal shows %d Widgets, each created once", b.created)
	return nil
}

// createdOnce fails unless the writes are one create of each name, and nothing else.
func createdOnce(names []string, writes []write) error {
	missing := make(map[string]bool, len(names))
	for _, name := range names {
		missing[name] = true
	}
	for _, w := range writes {
		if w.Op != opCreate || !missing[w.Name] {
			return fmt.Errorf("the external system saw a needless %s of %s", w.Op, w.Name)
		}
		delete(missing, w.Name)
	}
	for name := range missing {
		return fmt.Errorf("the external system never created %d Widgets, such as %s", len(missing), name)
	}
	return nil
}
