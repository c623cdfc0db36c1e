package main

import (
	"context"

	xpv2 "github.com/crossplane/crossplane/apis/v2/core/v2"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// addLean marks each Widget Ready with one write. It has no finalizer, no event and no
// external system, so it bounds what any controller of this API server can reach.
func addLean(m manager.Manager, s controllerSettings) error {
	api := m.GetClient()
	return builder.ControllerManagedBy(m).
		For(&Widget{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		WithOptions(s.options()).
		Complete(reconcile.AsReconciler(api, leanLoop{api.Status()}))
}

type leanLoop struct{ status client.SubResourceWriter }

func (l leanLoop) Reconcile(ctx context.Context, w *Widget) (reconcile.Result, error) {
	if w.Status.ObservedGeneration == w.Generation {
		return reconcile.Result{}, nil
	}
	w.Status.ObservedGeneration = w.Generation
	w.SetConditions(xpv2.Available())
	return reconcile.Result{}, l.status.Update(ctx, w)
}
