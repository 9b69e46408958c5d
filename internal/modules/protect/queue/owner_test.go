package queue_test

import (
	"net/url"
	"strconv"
	"strings"
	"testing"
)

func TestATicketAloneGivesAStrangerNoAnswer(t *testing.T) {
	onBothStores(t, func(s *sale) {
		s.open()
		s.start("", "", "", locations+"location /any { queue_result q ticket_only; }")
		for own, strangers := range map[string][]string{
			"Cookie: session=ann; lang=en": {"DNT: 1", "Cookie: lang=en", "Cookie: session=bob; lang=en"},
			"Cookie: u=ann; lang=en":       {"Cookie: lang=en", "Cookie: u=bob; lang=en", "Cookie: edge_order="},
			"Authorization: Bearer ann":    {"DNT: 1", "Authorization: Bearer bob"},
		} {
			p := s.order("/?Set-Cookie=login%3Dann", "receipt", own)
			s.result(p, own, "Cookie: new=1").Want(200, "receipt").With("Set-Cookie", "login=ann")
			for _, stranger := range strangers {
				s.result(p, stranger).Want(403).Lacks("receipt").With("Set-Cookie", "").With("Edge-Queue", "done")
			}
			s.result(p, "Accept: text/html").Want(403).Has("in the browser that sent it").Lacks("refresh")
			s.Get("/any?ticket="+p.Ticket).Want(200, "receipt")
		}
		s.result(s.order("/", "receipt", "Cookie: _ga=1")).Want(200, "receipt")
	})
}

func TestTheAnswerMayRenewTheSession(t *testing.T) {
	embedded(t, func(s *sale) {
		s.open()
		s.start("", "", "", locations)
		for set, status := range map[string]int{
			"session=new; Path=/":                                200,
			"session=new; Max-Age=0":                             403,
			"session=new; Expires=Thu, 01 Jan 1970 00:00:01 GMT": 403,
			"other=new": 403,
		} {
			p := s.order("/?Set-Cookie="+url.QueryEscape(set), "x", "Cookie: session=old")
			s.result(p, "Cookie: session=new; other=new").Want(status)
		}
		s.result(s.order("/?Set-Cookie=login%3Dnew", "x", "Cookie: login=old"), "Cookie: login=new").Want(200)
		s.result(s.order("/?Set-Cookie=cart%3D0.00", "x", "Cookie: cart=7"), "Cookie: cart=0.00").Want(403)
	})
}

func TestABrowserCollectsItsAnswersWhateverBecomesOfItsSession(t *testing.T) {
	embedded(t, func(s *sale) {
		s.open()
		s.start("", "", "", locations)
		var orders []progress
		proof := "edge_order=forged"
		for i := range 9 {
			reply := s.post("/", "x", "Cookie: laravel_session="+strconv.Itoa(i)+"; "+proof)
			proof, _, _ = strings.Cut(reply.Header.Get("Set-Cookie"), ";")
			orders = append(orders, s.read(reply))
		}
		s.result(orders[0], "Cookie: "+proof).Want(403)
		for _, p := range orders[1:] {
			s.result(p, "Cookie: laravel_session=newest; "+proof).Want(200)
		}
		s.result(s.order("/", "x", "Cookie: laravel_session=bob"), "Cookie: "+proof).Want(403)
		s.post("/", "x", "Authorization: Bearer ann").With("Set-Cookie", "")
	})
}

func TestAClientValueWithoutItsCredentialProvesNothing(t *testing.T) {
	embedded(t, func(s *sale) {
		s.open()
		s.start("client=$host:$cookie_session", "", "", locations)
		s.result(s.order("/", "x", "Authorization: Bearer ann")).Want(403)
	})
}

func TestClientProvesTheOwnerOnlyIfItIsMadeFromACredential(t *testing.T) {
	for client, status := range map[string]int{"$subject": 200, "$remote_addr": 403} {
		embedded(t, func(s *sale) {
			s.open()
			s.start("client="+client, "", `map $http_authorization $subject { "~^Bearer (\w+)" $1; }`, locations)
			p := s.order("/", "x", "Authorization: Bearer ann.1")
			s.result(p, "Authorization: Bearer ann.2").Want(status)
			s.result(p, "Authorization: Bearer bob.1").Want(403)
		})
	}
}
