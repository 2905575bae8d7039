<!DOCTYPE qgis PUBLIC 'http://mrcc.com/qgis.dtd' 'SYSTEM'>
<qgis version="3.22.0" styleCategories="Symbology">
  <renderer-v2 type="singleSymbol">
    <symbols>
      <symbol type="fill" name="0" alpha="1" clip_to_extent="0">
        <layer class="SimpleLine" enabled="1">
          <Option type="Map">
            <Option type="QString" name="line_color" value="0,220,255,255"/>
            <Option type="QString" name="line_width" value="0.4"/>
            <Option type="QString" name="line_width_unit" value="MM"/>
          </Option>
        </layer>
        <layer class="GeometryGenerator" enabled="1">
          <Option type="Map">
            <Option type="QString" name="SymbolType" value="Fill"/>
            <Option type="QString" name="geometryModifier" value="if(&quot;knows&quot; = 'nose', with_variable('nose', centroid(make_line(point_n($geometry, 1), point_n($geometry, 2))), with_variable('size', distance(point_n($geometry, 1), point_n($geometry, 2)) * 0.13, with_variable('way', azimuth(centroid($geometry), @nose), make_polygon(make_line(project(@nose, @size * 1.5, @way), project(@nose, @size, @way + pi() / 2), project(@nose, @size, @way - pi() / 2)))))), NULL)"/>
          </Option>
          <symbol type="fill" name="@0@1" alpha="1">
            <layer class="SimpleFill" enabled="1">
              <Option type="Map">
                <Option type="QString" name="color" value="255,150,0,255"/>
                <Option type="QString" name="outline_style" value="no"/>
              </Option>
            </layer>
          </symbol>
        </layer>
      </symbol>
    </symbols>
  </renderer-v2>
</qgis>
