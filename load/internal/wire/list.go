package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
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
