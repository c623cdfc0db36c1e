package main

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// retryDelay is the wait before a Widget's second retry and each later one.
const retryDelay = 50 * time.Millisecond

type controllerSettings struct {
	loop, server, dir, metrics string
	workers                    int
	poll                       time.Duration
	elect                      bool
}

// runController is the subcommand that the benchmark starts as a process of its own.
func runController(ctx context.Context, args []string) error {
	var s controllerSettings
	flags := flag.NewFlagSet("peer controller", flag.ContinueOnError)
	flags.StringVar(&s.loop, "loop", "", "crossplane or lean")
	flags.StringVar(&s.server, "server", "", "the API server's URL")
	flags.StringVar(&s.dir, "dir", "", "the folder with the credentials and the journal")
	flags.StringVar(&s.metrics, "metrics", "0", "the address that serves metrics; 0 serves none")
	flags.IntVar(&s.workers, "workers", 1, "passes to run at once")
	flags.DurationVar(&s.poll, "poll", time.Hour, "the time between drift checks of a Widget")
	flags.BoolVar(&s.elect, "elect", false, "work only as the elected leader")
	if err := flags.Parse(args); err != nil {
		return err
	}
	log.SetLogger(logr.FromSlogHandler(slog.NewTextHandler(os.Stderr, nil)))

	add := addCrossplane
	if s.loop == loopLean {
		add = addLean
	} else if s.loop != loopCrossplane {
		return fmt.Errorf("unknown loop %q; use crossplane or lean", s.loop)
	}
	m, err := newManager(s)
	if err != nil {
		return err
	}
	if err := add(m, s); err != nil {
		return err
	}
	return m.Start(ctx)
}

func widgetKind() schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: widgetGroup, Version: widgetVersion, Kind: "Widget"}
}

func newManager(s controllerSettings) (manager.Manager, error) {
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(widgetKind().GroupVersion(), &Widget{}, &WidgetList{})
	metav1.AddToGroupVersion(scheme, widgetKind().GroupVersion())
	if err := corev1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	return manager.New(&rest.Config{
		Host:               s.server,
		BearerTokenFile:    filepath.Join(s.dir, tokenFile),
		TLSClientConfig:    rest.TLSClientConfig{CAFile: filepath.Join(s.dir, certFile), NextProtos: []string{"http/1.1"}},
		QPS:                -1,
		DisableCompression: true,
	}, manager.Options{
		Scheme:  scheme,
		Cache:   cache.Options{DefaultTransform: cache.TransformStripManagedFields()},
		Client:  client.Options{Cache: &client.CacheOptions{EnableReadYourWritesConsistency: new(s.loop == loopCrossplane)}},
		Metrics: metrics.Options{BindAddress: s.metrics},

		LeaderElection:          s.elect,
		LeaderElectionID:        "widgets",
		LeaderElectionNamespace: metav1.NamespaceSystem,
	})
}

func (s controllerSettings) options() controller.Options {
	return controller.Options{
		MaxConcurrentReconciles: s.workers,
		// Crossplane asks for the pass that confirms a create as a retry, so the first is free.
		RateLimiter:      workqueue.NewTypedItemFastSlowRateLimiter[reconcile.Request](0, retryDelay, 1),
		UsePriorityQueue: new(true),
		EnableWarmup:     new(s.elect),
	}
}
