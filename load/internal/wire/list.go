package wire

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"unsafe"

	"github.com/tidwall/gjson"
)

// ListMeta is what the engine reads of a list.
type ListMeta struct {
	Version  string `json:"resourceVersion"`
	Continue string `json:"continue"`
}

// ReadListMeta reads no further into body than it must.
func ReadListMeta(body io.Reader) (ListMeta, error) {
	head, err := io.ReadAll(io.LimitReader(body, HeadSize))
	if err != nil {
		return ListMeta{}, err
	}
	if !IsProtobuf(head) {
		return jsonListMeta(head, body)
	}
	meta := protobufField(ProtobufObject(head), fieldMetadata)
	return ListMeta{
		Version:  string(protobufField(meta, fieldListVersion)),
		Continue: string(protobufField(meta, fieldListContinue)),
	}, nil
}

// jsonListMeta looks only at the two ends of a list: a custom resource's has its items before its metadata.
func jsonListMeta(head []byte, rest io.Reader) (ListMeta, error) {
	var list struct {
		Metadata ListMeta `json:"metadata"`
	}
	if first := gjson.Get(view(head), "metadata"); first.IsObject() && json.Unmarshal([]byte(first.Raw), &list.Metadata) == nil {
		return list.Metadata, nil
	}
	end := tail(head)
	if n, err := io.Copy(&end, &boundedReader{from: rest, limit: MaxList}); err != nil {
		return ListMeta{}, err
	} else if n > 0 {
		itemsEnd := bytes.LastIndexByte(end[:max(bytes.LastIndex(end, []byte(`"metadata"`)), 0)], ']')
		end = append([]byte(`{"items":[`), end[max(itemsEnd, 0):]...)
	}
	if err := json.Unmarshal(end, &list); err != nil {
		return ListMeta{}, fmt.Errorf("it is not a whole list: %w", err)
	}
	return list.Metadata, nil
}

// tail keeps the last HeadSize bytes that are written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	last := p[max(len(p)-HeadSize, 0):]
	kept := copy(*t, (*t)[max(len(*t)+len(last)-HeadSize, 0):])
	*t = append((*t)[:kept], last...)
	return len(p), nil
}

// List is one page of a list.
type List struct {
	ListMeta
	body []byte
}

// Reader returns what reads a response into l. Only withItems does it hold the page in memory.
func (l *List) Reader(withItems bool) func(io.Reader) error {
	return func(body io.Reader) (err error) {
		if withItems {
			if l.body, err = ReadAll(body, MaxList); err != nil {
				return err
			}
			body = bytes.NewReader(l.body)
		}
		l.ListMeta, err = ReadListMeta(body)
		return err
	}
}

// Items yields each item's metadata and, from a list in JSON, the item. Both borrow the list.
func (l List) Items() iter.Seq2[Meta, []byte] {
	return func(yield func(Meta, []byte) bool) {
		if !IsProtobuf(l.body) {
			gjson.Get(view(l.body), "items").ForEach(func(_, item gjson.Result) bool {
				return yield(jsonMeta(item.Get("metadata")), unsafe.Slice(unsafe.StringData(item.Raw), len(item.Raw)))
			})
			return
		}
		for number, item := range protobufFields(ProtobufObject(l.body)) {
			if number == fieldListItem && !yield(protobufMeta(item), nil) {
				return
			}
		}
	}
}

// Metas is Items without the items.
func (l List) Metas() iter.Seq[Meta] {
	return func(yield func(Meta) bool) { l.Items()(func(meta Meta, _ []byte) bool { return yield(meta) }) }
}
