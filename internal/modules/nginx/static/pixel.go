package static

import (
	"net/http"

	"github.com/edge/edge/plugin"
)

var emptyGIF = &plugin.Directive[bool]{
	Spec: plugin.Spec{
		Name: "empty_gif", In: plugin.Location, Inherit: plugin.NotInherited,
		Help: "Answers with one transparent pixel.",
	},
	Parse: func(*plugin.Statement) (bool, error) { return true, nil },
}

// pixel is a GIF: a screen of 1×1 with two colours, the second transparent, and one pixel of it.
var pixel = []byte("GIF89a\x01\x00\x01\x00\x80\x01\x00\x00\x00\x00\xff\xff\xff" +
	"\x21\xf9\x04\x01\x00\x00\x01\x00" + "\x2c\x00\x00\x00\x00\x01\x00\x01\x00\x00\x02\x02\x4c\x01\x00\x3b")

func sendPixel(r plugin.Request) plugin.Outcome {
	if r.Method() != http.MethodGet && r.Method() != http.MethodHead {
		return plugin.Status(http.StatusMethodNotAllowed)
	}
	response := r.Response()
	response.Conditional = true
	response.Header.Set("Content-Type", []byte("image/gif"))
	response.Header.Set("Last-Modified", []byte("Mon, 28 Sep 1970 06:00:00 GMT")) // nginx's, which browsers have cached
	return r.Send(pixel)
}
