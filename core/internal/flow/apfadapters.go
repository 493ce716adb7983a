package flow

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	flowapply "k8s.io/client-go/applyconfigurations/flowcontrol/v1"
	"k8s.io/client-go/informers"
	groupinformers "k8s.io/client-go/informers/flowcontrol"
	flowinformers "k8s.io/client-go/informers/flowcontrol/v1"
	flowclient "k8s.io/client-go/kubernetes/typed/flowcontrol/v1"
	flowlisters "k8s.io/client-go/listers/flowcontrol/v1"
	"k8s.io/client-go/tools/cache"
)

// Upstream's controller asks for a factory of every informer, and uses two.
// These types give it those two, which keeps the rest out of the binary and
// shows what it has read. The interfaces that they embed are nil.

type informerFactory struct {
	informers.SharedInformerFactory
	config *configuration
}

func (f informerFactory) Flowcontrol() groupinformers.Interface {
	return groupInformers{config: f.config}
}

type groupInformers struct {
	groupinformers.Interface
	config *configuration
}

func (g groupInformers) V1() flowinformers.Interface { return versionInformers{g.config} }

type versionInformers struct{ config *configuration }

func (v versionInformers) FlowSchemas() flowinformers.TypedFlowSchemaInformer {
	return schemaSource{config: v.config}
}

func (v versionInformers) PriorityLevelConfigurations() flowinformers.TypedPriorityLevelConfigurationInformer {
	return levelSource{config: v.config}
}

type schemaSource struct {
	flowinformers.TypedFlowSchemaInformer
	flowlisters.FlowSchemaLister
	config *configuration
}

func (s schemaSource) Informer() cache.SharedIndexInformer  { return s.config.schemas }
func (s schemaSource) Lister() flowlisters.FlowSchemaLister { return s }

func (s schemaSource) List(selector labels.Selector) ([]*flowSchema, error) {
	schemas, err := flowlisters.NewFlowSchemaLister(s.config.schemas.GetIndexer()).List(selector)
	s.config.mu.Lock()
	defer s.config.mu.Unlock()
	s.config.read.schemas, s.config.fresh = schemas, true
	return schemas, err
}

type levelSource struct {
	flowinformers.TypedPriorityLevelConfigurationInformer
	flowlisters.PriorityLevelConfigurationLister
	config *configuration
}

func (s levelSource) Informer() cache.SharedIndexInformer                  { return s.config.levels }
func (s levelSource) Lister() flowlisters.PriorityLevelConfigurationLister { return s }

func (s levelSource) List(selector labels.Selector) ([]*level, error) {
	levels, err := flowlisters.NewPriorityLevelConfigurationLister(s.config.levels.GetIndexer()).List(selector)
	s.config.mu.Lock()
	defer s.config.mu.Unlock()
	s.config.read.levels, s.config.fresh = levels, true
	return levels, err
}

// statusClient ends the controller's writes with the core. Left alone they
// have no context, and log their failure once the listener has closed.
type statusClient struct {
	flowclient.FlowcontrolV1Interface
	life context.Context
}

func (c statusClient) FlowSchemas() flowclient.FlowSchemaInterface {
	return statusWriter{c.FlowcontrolV1Interface.FlowSchemas(), c.life}
}

type statusWriter struct {
	flowclient.FlowSchemaInterface
	life context.Context
}

func (w statusWriter) ApplyStatus(_ context.Context, status *flowapply.FlowSchemaApplyConfiguration, options metav1.ApplyOptions) (*flowSchema, error) {
	applied, err := w.FlowSchemaInterface.ApplyStatus(w.life, status, options)
	if w.life.Err() != nil {
		return &flowSchema{}, nil
	}
	return applied, err
}
