package main

import (
	"fmt"
	"net/http"
	"path/filepath"

	"github.com/crossplane/crossplane-runtime/v2/pkg/event"
	"github.com/crossplane/crossplane-runtime/v2/pkg/reconciler/managed"
	"github.com/crossplane/crossplane-runtime/v2/pkg/resource"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// observationsPath, beside the metrics, answers with the external system's count.
const observationsPath = "/observations"

// addCrossplane reconciles Widgets as a Crossplane provider does.
func addCrossplane(m manager.Manager, s controllerSettings) error {
	system, err := newExternal(filepath.Join(s.dir, journalFile))
	if err != nil {
		return err
	}
	if err := m.AddMetricsServerExtraHandler(observationsPath,
		http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = fmt.Fprintln(w, system.observations.Load())
		})); err != nil {
		return err
	}
	events := m.GetEventRecorderFor("widgets") //nolint:staticcheck // Crossplane takes only this recorder.
	return builder.ControllerManagedBy(m).
		For(&Widget{}, builder.WithPredicates(resource.DesiredStateChanged())).
		WithOptions(s.options()).
		Complete(managed.NewReconciler(m, resource.ManagedKind(widgetKind()),
			managed.WithTypedExternalConnector[*Widget](system),
			managed.WithRecorder(event.NewAPIRecorder(events)),
			managed.WithPollInterval(s.poll),
			managed.WithInitializers(),
			managed.WithDeterministicExternalName(true),
		))
}
