grids: [{model: mine}]
