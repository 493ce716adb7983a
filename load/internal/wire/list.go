package wire

import (
	"bytes"
	"encoding/json"
	"errors"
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
		return jsonListMeta(boundedDecoder(io.MultiReader(bytes.NewReader(head), body), MaxObject))
	}
	meta := protobufField(ProtobufObject(head), fieldMetadata)
	return ListMeta{
		Version:  string(protobufField(meta, fieldListVersion)),
		Continue: string(protobufField(meta, fieldListContinue)),
	}, nil
}

// jsonListMeta skips items one at a time: a custom resource's list has them before its metadata.
func jsonListMeta(in *json.Decoder) (ListMeta, error) {
	var meta ListMeta
	if open, err := in.Token(); err != nil || open != json.Delim('{') {
		return meta, errors.Join(errors.New("the list is not a JSON object"), err)
	}
	var skipped json.RawMessage
	for in.More() {
		key, err := in.Token()
		switch {
		case err != nil:
		case key == "metadata":
			err = in.Decode(&meta)
			return meta, err
		case key == "items":
			err = skipJSONArray(in, &skipped)
		default:
			err = in.Decode(&skipped)
		}
		if err != nil {
			return meta, err
		}
	}
	return meta, nil
}

func skipJSONArray(in *json.Decoder, scratch *json.RawMessage) error {
	if open, err := in.Token(); err != nil || open != json.Delim('[') {
		return err
	}
	for in.More() {
		if err := in.Decode(scratch); err != nil {
			return err
		}
	}
	_, err := in.Token()
	return err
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
