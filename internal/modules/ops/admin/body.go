package admin

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strings"
	"unicode/utf8"

	"github.com/edge/edge/plugin"
)

const (
	maxBodySize  = 1 << 20
	maxBodyDepth = 8
)

var errTooLarge = refuse(http.StatusRequestEntityTooLarge, "the body is too large; the most is 1 MB")

func readBody(r plugin.Request) ([]byte, error) {
	if r.BodyLength() > maxBodySize {
		return nil, errTooLarge
	}
	var from io.Reader
	if read := r.Body(); read != nil {
		from = read
	} else {
		from = r.StreamBody()
		if from == nil || r.BodyLength() == 0 {
			return nil, nil
		}
	}
	body, err := io.ReadAll(io.LimitReader(from, maxBodySize+1))
	if failure, ok := errors.AsType[*plugin.BodyError](err); ok {
		return nil, refuse(failure.Status, "reading the body: %v", failure)
	}
	if len(body) > maxBodySize {
		return nil, errTooLarge
	}
	return body, err
}

// readJSON is strict, because a misspelt "for" would leave a switch on for good.
func readJSON(r plugin.Request, into any) error {
	body, err := readBody(r)
	if err != nil {
		return err
	}
	err = decode(bytes.TrimPrefix(body, []byte("\uFEFF")), into)
	if err != nil {
		return refuse(http.StatusBadRequest, "invalid JSON: %.300s", strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
}

func decode(body []byte, into any) error {
	if !bytes.HasPrefix(bytes.TrimSpace(body), []byte("{")) || !utf8.Valid(body) {
		return errors.New("the body must be an object, in UTF-8")
	}
	if err := json.Unmarshal(body, new(json.RawMessage)); err != nil {
		return err
	}
	if err := refuseDuplicateNames(json.NewDecoder(bytes.NewReader(body)), 0); err != nil {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		wanted := map[reflect.Kind]string{
			reflect.Struct: "an object", reflect.Slice: "an array", reflect.Bool: "true or false",
			reflect.String: "a string",
		}
		return fmt.Errorf("%s must be %s",
			strings.TrimSpace("the value "+wrong.Field[strings.LastIndex(wrong.Field, ".")+1:]),
			wanted[wrong.Type.Kind()])
	}
	return err
}

// refuseDuplicateNames reads one value, and fails if an object in it has a name twice.
func refuseDuplicateNames(d *json.Decoder, depth int) error {
	first, err := d.Token()
	if _, opens := first.(json.Delim); !opens {
		return err
	}
	if depth == maxBodyDepth {
		return fmt.Errorf("it is nested more than %d deep", maxBodyDepth)
	}
	for seen := map[json.Token]bool{}; d.More(); {
		if first == json.Delim('{') {
			name, _ := d.Token()
			if seen[name] {
				return fmt.Errorf("%q is given twice", name)
			}
			seen[name] = true
		}
		if err := refuseDuplicateNames(d, depth+1); err != nil {
			return err
		}
	}
	_, err = d.Token()
	return err
}
