package chart

import (
	"fmt"
	"image/color"
	"math"

	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"

	"github.com/gradbook/gradbook/internal/show/grid"
	"github.com/gradbook/gradbook/internal/task"
)

// A Stack is images of one size, as [Count Channels Height Width]. The channels are
// grey, RGB or RGBA.
type Stack struct {
	Values                         []float32
	Count, Channels, Height, Width int
	Captions                       []string // one for each image, or nil
	Omitted                        int      // further images, which are not drawn
}

// Images returns a figure of images in a grid, their pixels enlarged without blur.
// Values from black to white map to those colours, and NaN is magenta. With 0 columns
// it chooses a number.
func Images(f Frame, s Stack, black, white float64, columns int) *Figure {
	const gap, maxWidth, maxHeight = 4, 760.0, 900.0
	if columns == 0 {
		if columns = s.Count; s.Count > 10 {
			columns = max(8, int(math.Ceil(math.Sqrt(float64(s.Count)))))
		}
		if s.Width > 100 {
			columns = min(columns, 4)
		}
	}
	columns = max(1, min(columns, s.Count))
	rows := (s.Count + columns - 1) / columns
	caption, head := 0, 14
	if s.Captions != nil {
		caption = 17
	}
	var remarks []string
	if s.Omitted > 0 {
		remarks = []string{fmt.Sprintf("the first %d of %s", s.Count, grid.Count(int64(s.Count+s.Omitted)))}
	}
	if f.Title != "" || remarks != nil {
		head += 23
	}

	long := float64(max(s.Width, s.Height, 1))
	width, height, zoom := maxWidth, maxHeight, max(1, max(72, 240/float64(columns))/long)
	if f.Width > 0 {
		width, height, zoom = float64(f.Width-20), float64(f.Height-head), math.Inf(1)
	}
	zoom = min(zoom, (width/float64(columns)-gap)/float64(s.Width), max(4, height/float64(max(rows, 1))-float64(gap+caption))/float64(s.Height))
	if zoom >= 1 {
		zoom = math.Floor(zoom*2) / 2 // whole pixels of the PNG, so that all are equally wide
	}
	w, h := max(1, int(float64(s.Width)*zoom)), max(1, int(float64(s.Height)*zoom))
	if len(s.Values) == 0 {
		w, h, rows = 0, 0, 0
	}

	summary := fmt.Sprintf("%s, %d×%d pixels, %s", grid.Plural(s.Count, "image"), s.Width, s.Height,
		map[int]string{1: "grey", 3: "RGB", 4: "RGBA"}[s.Channels])
	lines := append([]string{summary}, remarks...)
	if s.Captions != nil {
		g := grid.Grid{}
		for i := 0; i < s.Count; i += columns {
			g.Rows = append(g.Rows, append(make([]string, 0, columns), s.Captions[i:min(i+columns, s.Count)]...)[:columns])
		}
		lines = append(lines, g.Text())
	}
	figureWidth := columns*(w+gap) + 20
	if head > 14 {
		figureWidth = max(figureWidth, 420)
	}
	return f.figure(figureWidth, rows*(h+gap+caption)+head, f.titled(lines...), func(p *painter) {
		p.heading(f.Title, nil, remarks...)
		style := p.style(11, text.XCenter, text.YCenter)
		for i := range min(s.Count, rows*columns) {
			task.Current().Poll()
			left, top := p.Min.X+vg.Length(i%columns*(w+gap)), vg.Length(math.Floor(float64(p.Max.Y)))-vg.Length(i/columns*(h+gap+caption))
			area := box(left, top-vg.Length(h), left+vg.Length(w), top)
			img := p.pixels(area)
			for y := range img.Rect.Dy() {
				y0, y1 := span(y, img.Rect.Dy(), s.Height)
				for x := range img.Rect.Dx() {
					x0, x1 := span(x, img.Rect.Dx(), s.Width)
					img.Set(x, y, s.pixel(i, y0, y1, x0, x1, black, white))
				}
			}
			// The outline sets a black image apart from a dark page, and a white from a light.
			p.fill(box(area.Min.X-0.5, area.Min.Y-0.5, area.Max.X+0.5, area.Max.Y+0.5), p.rule)
			p.DrawImage(area, img)
			if s.Captions != nil {
				p.label(style, left+vg.Length(w)/2, area.Min.Y-9, fit(style, s.Captions[i], vg.Length(w+gap/2)))
			}
		}
	})
}

// pixel averages a block of image i.
func (s Stack) pixel(i, y0, y1, x0, x1 int, black, white float64) color.NRGBA {
	levels := [4]uint8{3: 0xff}
	for c := range s.Channels {
		plane, sum := s.Values[(i*s.Channels+c)*s.Height*s.Width:], 0.0
		for y := y0; y < y1; y++ {
			for _, v := range plane[y*s.Width+x0 : y*s.Width+x1] {
				sum += float64(v)
			}
		}
		u := (sum/float64((y1-y0)*(x1-x0)) - black) / (white - black)
		if math.IsNaN(u) {
			return color.NRGBA{0xff, 0, 0xff, 0xff}
		}
		levels[c] = uint8(max(0, min(u, 1))*255 + 0.5)
	}
	if s.Channels == 1 {
		levels[1], levels[2] = levels[0], levels[0]
	}
	return color.NRGBA{levels[0], levels[1], levels[2], levels[3]}
}
