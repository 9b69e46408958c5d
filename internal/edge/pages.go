package edge

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"

	"github.com/edge/edge/internal/transport/httpmsg"
)

// causes names the statuses that error_page can tell apart, and that go out as 400.
var causes = map[int]string{
	httpmsg.StatusHeadTooLarge: "Request Header Or Cookie Too Large",
	statusBadCertificate:       "The SSL certificate error",
	statusNoCertificate:        "No required SSL certificate was sent",
	statusPlainToTLS:           "The plain HTTP request was sent to HTTPS port",
}

// builtinPages holds the top of the page of each status that has one in nginx, in nginx's words.
var builtinPages = func() map[int]string {
	const top = "<html>\r\n<head><title>%s</title></head>\r\n<body>\r\n<center><h1>%s</h1></center>\r\n%s<hr><center>"
	renamed := map[int]string{
		401: "Authorization Required", 405: "Not Allowed", 408: "Request Time-out", 414: "Request-URI Too Large",
		503: "Service Temporarily Unavailable", 504: "Gateway Time-out",
	}
	pages := map[int]string{}
	for _, status := range []int{
		301, 302, 303, 307, 308, 400, 401, 402, 403, 404, 405, 406, 408, 409, 410, 411, 412, 413, 414, 415,
		416, 421, 429,
		500, 501, 502, 503, 504, 505, 507,
	} {
		title := strconv.Itoa(status) + " " + cmp.Or(renamed[status], http.StatusText(status))
		pages[status] = fmt.Sprintf(top, title, title, "")
	}
	for status, cause := range causes {
		pages[status] = fmt.Sprintf(top, "400 "+cause, "400 Bad Request", "<center>"+cause+"</center>\r\n")
	}
	return pages
}()

const builtinPageEnd = "</center>\r\n</body>\r\n</html>\r\n"

// prepareBuiltinPage sets the response's head for a status, and returns its body.
func (r *request) prepareBuiltinPage(status int) (body []byte) {
	if top := builtinPages[status]; top != "" {
		product := r.at.settings.product
		body = append(r.Alloc(len(top)+len(product)+len(builtinPageEnd)), top...)
		body = append(append(body, product...), builtinPageEnd...)
		r.response.Header.Set("Content-Type", []byte("text/html"))
	}
	r.response.Status = status
	r.response.Length = int64(len(body))
	return body
}

// describeError fits the head of a page to the status that it is sent with.
func (r *request) describeError() {
	response := &r.response
	if response.Status >= httpmsg.StatusHeadTooLarge && response.Status <= statusPlainToTLS {
		response.Status = http.StatusBadRequest
	}
	// From a file's date, a browser would work out a time to keep the error for.
	if response.Conditional && response.Status != http.StatusOK {
		response.Header.Del("Last-Modified")
	}
}
