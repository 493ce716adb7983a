package api

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	openapiv2 "github.com/google/gnostic-models/openapiv2"
	"google.golang.org/protobuf/proto"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The documents hold what kubectl needs to leave validation to the server: a
// PATCH operation for each kind. Only custom kinds have a schema; for the
// others kubectl works out its patches from the types compiled into it.

type openAPI struct {
	OpenAPI    string                          `json:"openapi"`
	Info       map[string]string               `json:"info"`
	Paths      map[string]map[string]operation `json:"paths"`
	Components struct {
		Schemas map[string]map[string]json.RawMessage `json:"schemas"`
	} `json:"components"`
}

type operation struct {
	Action      string                       `json:"x-kubernetes-action"`
	Kind        metav1.GroupVersionKind      `json:"x-kubernetes-group-version-kind"`
	Parameters  json.RawMessage              `json:"parameters"`
	RequestBody json.RawMessage              `json:"requestBody"`
	Responses   map[string]map[string]string `json:"responses"`
}

const (
	patchParameters = `[{"name":"dryRun","in":"query","schema":{"type":"string"}},` +
		`{"name":"fieldManager","in":"query","schema":{"type":"string"}},` +
		`{"name":"fieldValidation","in":"query","schema":{"type":"string"}}]`
	patchBody = `{"content":{"application/apply-patch+yaml":{},"application/json-patch+json":{},"application/merge-patch+json":{}}}`
)

func addOpenAPI(c catalog, served map[schema.GroupVersion][]*endpoint, extensions Extensions) {
	documents := map[string]func() []byte{}
	for gv, endpoints := range served {
		document := sync.OnceValue(func() []byte { return describeVersion(gv, endpoints) })
		documents[pathOf(gv)[1:]] = document
		c["/openapi/v3"+pathOf(gv)] = serveBytes("application/json", document)
	}
	c["/openapi/v3"] = serveBytes("application/json", sync.OnceValue(func() []byte {
		paths := map[string]map[string]string{}
		for path, document := range documents {
			// Clients cache a document for as long as its hash stays.
			paths[path] = map[string]string{"serverRelativeURL": fmt.Sprintf("/openapi/v3/%s?hash=%X", path, sha256.Sum256(document()))}
		}
		for gv, extension := range extensions {
			if extension.Available {
				paths[pathOf(gv)[1:]] = map[string]string{"serverRelativeURL": "/openapi/v3" + pathOf(gv)}
			}
		}
		index, _ := json.Marshal(map[string]map[string]map[string]string{"paths": paths}) // strings always encode
		return index
	}))
	c["/openapi/v2"] = http.HandlerFunc(serveEmptyV2)
}

func describeVersion(gv schema.GroupVersion, endpoints []*endpoint) []byte {
	doc := openAPI{OpenAPI: "3.0.0", Info: map[string]string{"title": "cpload core", "version": serverVersion.GitVersion}, Paths: map[string]map[string]operation{}}
	doc.Components.Schemas = map[string]map[string]json.RawMessage{}
	for _, e := range endpoints {
		if e.kind == nil || strings.Contains(e.discovery.Name, "/") {
			continue
		}
		kind := metav1.GroupVersionKind(gv.WithKind(e.discovery.Kind))
		path := pathOf(gv)
		if e.discovery.Namespaced {
			path += "/namespaces/{namespace}"
		}
		doc.Paths[path+"/"+e.discovery.Name+"/{name}"] = map[string]operation{"patch": {
			Action: "patch", Kind: kind, Parameters: json.RawMessage(patchParameters), RequestBody: json.RawMessage(patchBody),
			Responses: map[string]map[string]string{"200": {"description": "OK"}},
		}}
		var definition map[string]json.RawMessage
		if json.Unmarshal(e.kind.Schema, &definition) == nil && definition != nil {
			definition["x-kubernetes-group-version-kind"], _ = json.Marshal([]metav1.GroupVersionKind{kind})
			name := strings.Split(gv.Group, ".")
			slices.Reverse(name)
			doc.Components.Schemas[strings.Join(append(name, gv.Version, kind.Kind), ".")] = definition
		}
	}
	data, _ := json.Marshal(doc) // its raw parts were parsed, or are constants
	return data
}

func serveBytes(contentType string, content func() []byte) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		_, _ = w.Write(content()) // the client has gone
	})
}

// serveEmptyV2 is for a manifest of kind List, which kubectl will not apply without this document.
func serveEmptyV2(w http.ResponseWriter, req *http.Request) {
	contentType, data := "application/json", []byte(`{"swagger":"2.0","info":{"title":"cpload core","version":"v1"},"paths":{}}`)
	if strings.Contains(req.Header.Get("Accept"), "+protobuf") {
		doc, _ := openapiv2.ParseDocument(data) // a constant
		data, _ = proto.Marshal(doc)
		contentType = "application/com.github.proto-openapi.spec.v2.v1.0+protobuf"
	}
	serveBytes(contentType, func() []byte { return data }).ServeHTTP(w, req)
}
